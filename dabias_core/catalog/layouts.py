"""The roles of the directory levels of imported images: the user's rules, and the result."""

from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from typing import Literal

from dabias_core.catalog.request import HashedRecord
from dabias_core.errors import DabiasError


class LevelRole(StrEnum):
    """What the directory names at one level denote."""

    DOMAIN = "domain"
    SPLIT = "split"  # train, val, test: pooled, because the import holds out its own test set
    CLASS = "class"
    SKIP = "skip"


class LayoutRule(HashedRecord):
    """The roles of the levels below each path, outermost first. Deeper levels are skipped."""

    domain: str | None = None  # None applies to every domain
    roles: tuple[LevelRole, ...]

    def __str__(self) -> str:
        pattern = "/".join(self.roles) or LevelRole.SKIP.value
        return f"{self.domain}={pattern}" if self.domain else pattern

    def find_level(self, role: LevelRole) -> int | None:
        """Return the index of the first level with `role`, or None."""
        return self.roles.index(role) if role in self.roles else None


def _parse_rule(text: str) -> LayoutRule:
    domain, _, pattern = text.rpartition("=")
    names = [name.strip().lower() for name in pattern.strip(" /").split("/")]
    if (
        not set(names) <= set(LevelRole)
        or max(names.count(LevelRole.DOMAIN), names.count(LevelRole.CLASS)) > 1
    ):
        raise DabiasError(
            f"The layout {text!r} is invalid; name each directory level domain, split, class or "
            "skip, with at most one domain and one class, as in 'split/class' or 'prod=skip/class'."
        )
    return LayoutRule(domain=domain.strip() or None, roles=tuple(map(LevelRole, names)))


def parse_layout(layout: str | Iterable[str] | Mapping[str, str]) -> tuple[LayoutRule, ...]:
    """Parse rules of the form `[DOMAIN=]ROLE/ROLE/...`, or a mapping from domain to roles."""
    if isinstance(layout, Mapping):
        layout = [f"{domain}={pattern}" for domain, pattern in layout.items()]
    lines = layout.splitlines() if isinstance(layout, str) else layout
    return tuple(_parse_rule(line.strip()) for line in lines if line.strip())


class DirectoryLevel(HashedRecord):
    """The role of one directory level, and a summary of its names."""

    role: LevelRole
    examples: tuple[str, ...]  # its first directory names
    name_count: int

    def format_names(self) -> str:
        """Join `examples`, with an ellipsis if there are more names."""
        ellipsis = ", ..." if self.name_count > len(self.examples) else ""
        return ", ".join(self.examples) + ellipsis


class DomainLayout(HashedRecord):
    """The directory levels of one domain."""

    domain: str
    levels: tuple[DirectoryLevel, ...]  # from the imported path down

    @property
    def rule(self) -> LayoutRule:
        """The rule that reproduces this layout."""
        return LayoutRule(domain=self.domain, roles=tuple(level.role for level in self.levels))

    def format_levels(self) -> str:
        """Render each level's role and first names on one line."""
        levels = [f"{level.role} ({level.format_names()})" for level in self.levels]
        return " / ".join(levels) or "no directories"


class LayoutAmbiguity(HashedRecord):
    """A directory level with a second plausible role."""

    kind: Literal["domains_or_classes", "splits_or_domains", "no_shared_class", "two_class_levels"]
    subject: str  # the path's or the domain's name
    level: DirectoryLevel
    alternative: LayoutRule  # selects the other reading

    def format_message(self) -> str:
        """Render the reading that was chosen, and how to select the alternative."""
        reading, remedy = {
            "domains_or_classes": (
                "unlabeled domains",
                "if they are classes, import it together with a second domain",
            ),
            "splits_or_domains": (
                "splits of the domains below them",
                f"if they are the domains, set the layout to '{self.alternative}'",
            ),
            "no_shared_class": (
                "holding unlabeled photos, since no other domain has such classes",
                f"if they are classes, set the layout to '{self.alternative}'",
            ),
            "two_class_levels": (
                "a level to skip, since another level has the classes",
                f"if they are the classes, set the layout to '{self.alternative}'",
            ),
        }[self.kind]
        names = self.level.format_names()
        return f"In {self.subject}, the directories {names} were read as {reading}; {remedy}."


class ImportLayout(HashedRecord):
    """The layout of every domain of an import, and its ambiguities."""

    domains: tuple[DomainLayout, ...] = ()
    ambiguities: tuple[LayoutAmbiguity, ...] = ()

    def merge_rules(
        self, rules: Sequence[LayoutRule], edited: Sequence[LayoutRule]
    ) -> tuple[LayoutRule, ...]:
        """Return the rules for a new import, given the last import's and one for each domain."""
        for domain, rule in zip(self.domains, edited, strict=True):
            if rule.find_level(LevelRole.DOMAIN) != domain.rule.find_level(LevelRole.DOMAIN):
                return parse_layout(str(LayoutRule(roles=rule.roles)))  # it replaces the domains
        return parse_layout(map(str, [*(rule for rule in rules if not rule.domain), *edited]))
