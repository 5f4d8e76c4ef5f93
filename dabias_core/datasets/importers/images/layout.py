"""Assigning each image a domain and a class from its directories, by inference or by rule."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from dabias_core.catalog.imports import MAX_DOMAINS
from dabias_core.catalog.layouts import (
    DirectoryLevel,
    DomainLayout,
    ImportLayout,
    LayoutAmbiguity,
    LayoutRule,
    LevelRole,
)
from dabias_core.datasets.importers.images.image_files import ImageEntry, ImageSample
from dabias_core.datasets.importers.names import clean_name, make_natural_sort_key, normalize_name
from dabias_core.errors import DabiasError, check_known_name
from dabias_core.store.import_manifest import SkipCause, SkippedItem

SPLIT_NAME = re.compile(
    r"(train(ing)?|test(ing)?|val(id(ation)?)?|dev|eval|holdout|extra|unlabell?ed)"
    r"([-_ ]?(set|data|images|split|\d+))?"
)
DATE_NAME = re.compile(r"(19|20)\d\d([-_. ]?[wq]?\d\d?)*([t_ ].*)?|\d\d?[-_.]\d\d?[-_.]\d{2,4}")
SOURCE_NAME = re.compile(r"(train(ing)?|source|src|reference|labell?ed)([-_ ].*)?")
CONTAINER_NAME = "images"  # never a class
EXAMPLE_COUNT = 3


class ImageSource(NamedTuple):
    """The image files of one imported path."""

    name: str
    is_domain: bool  # False if the path may hold a directory for each domain
    entries: list[ImageEntry]


@dataclass(eq=False)
class _Tree:
    """Files of one source, and their directory names at each level."""

    name: str
    entries: list[ImageEntry] = field(default_factory=list)
    prefix: tuple[LevelRole, ...] = ()  # the roles down to the domain's level
    class_level: int | None = None
    rule: LayoutRule | None = None

    @cached_property
    def levels(self) -> list[dict[str, str]]:
        """For each level, a spelling of each name by its key."""
        directories = sorted({entry.parts[:-1] for entry in self.entries})
        return [
            {
                normalize_name(parts[level]): clean_name(parts[level])
                for parts in directories
                if len(parts) > level
            }
            for level in range(max(map(len, directories)))
        ]

    def all_names_match(self, level: int, pattern: re.Pattern[str]) -> bool:
        return all(map(pattern.fullmatch, self.levels[level]))

    def get_class_names(self, level: int) -> set[str]:
        return self.levels[level].keys() - {CONTAINER_NAME}

    def list_class_candidates(self) -> list[int]:
        """Return the levels below the domain that have several names, and are not splits."""
        if self.rule:
            return [] if self.class_level is None else [self.class_level]
        return [
            level
            for level in range(len(self.prefix), len(self.levels))
            if len(self.get_class_names(level)) > 1 and not self.all_names_match(level, SPLIT_NAME)
        ]

    def get_roles(self, class_level: int | None) -> tuple[LevelRole, ...]:
        roles = [
            LevelRole.SPLIT if self.all_names_match(level, SPLIT_NAME) else LevelRole.SKIP
            for level in range(len(self.levels))
        ]
        fixed_roles = self.rule.roles if self.rule else self.prefix
        roles[: len(fixed_roles)] = fixed_roles[: len(roles)]
        if class_level is not None:
            roles[class_level] = LevelRole.CLASS
        return tuple(roles)

    def summarize_level(self, level: int, role: LevelRole) -> DirectoryLevel:
        names = sorted(self.levels[level].values(), key=make_natural_sort_key)
        return DirectoryLevel(
            role=role, examples=tuple(names[:EXAMPLE_COUNT]), name_count=len(names)
        )

    def summarize_layout(self) -> DomainLayout:
        roles = enumerate(self.get_roles(self.class_level))
        levels = tuple(self.summarize_level(level, role) for level, role in roles)
        return DomainLayout(domain=self.name, levels=levels)


def _is_shared_between_parents(tree: _Tree, parent_level: int, level: int) -> bool:
    """Return whether some name at `level` occurs below two names at `parent_level`."""
    paths = (entry.parts for entry in tree.entries if entry.parts[level + 1 :])
    pairs = {(parts[parent_level], parts[level]) for parts in paths}
    return max(Counter(normalize_name(name) for _, name in pairs).values()) > 1


def _infer_domain_level(tree: _Tree, ambiguities: list[LayoutAmbiguity]) -> int | None:
    """Return the first level with several names, or the second of `split/domain/class`."""
    levels = [level for level in range(len(tree.levels)) if len(tree.get_class_names(level)) > 1]
    if len(levels) >= 3 and tree.all_names_match(levels[0], SPLIT_NAME):
        first, second, third = levels[:3]
        is_crossed = _is_shared_between_parents(tree, first, second)
        if is_crossed and _is_shared_between_parents(tree, second, third):
            roles = tree.get_roles(second)
            roles = (*roles[:first], LevelRole.DOMAIN, *roles[first + 1 :])
            ambiguity = LayoutAmbiguity(
                kind="splits_or_domains",
                subject=tree.name,
                level=tree.summarize_level(first, LevelRole.SPLIT),
                alternative=LayoutRule(roles=roles),
            )
            ambiguities.append(ambiguity)
            return second
    return levels[0] if levels else None


def _group_by_domain(tree: _Tree, level: int | None, skipped: list[SkippedItem]) -> list[_Tree]:
    if level is None:
        return [tree]
    _check_level_exists(tree, level, LevelRole.DOMAIN)
    domains: dict[str, _Tree] = {}
    prefix = (*tree.get_roles(None)[:level], LevelRole.DOMAIN)
    for entry in tree.entries:
        if len(entry.parts) > level + 1:
            name = entry.parts[level]
            domain = domains.setdefault(
                normalize_name(name), _Tree(clean_name(name), prefix=prefix)
            )
            domain.entries.append(entry)
        else:
            skipped.append(SkippedItem.from_cause(entry.relative_path, SkipCause.OUTSIDE_DOMAINS))
    return list(domains.values())


def _may_be_classes(root: _Tree, level: int, domains: Sequence[_Tree]) -> bool:
    """Return whether `domains`, the directories at `level`, could be one domain's classes."""
    return not (
        any(domain.list_class_candidates() for domain in domains)
        or any(map(SOURCE_NAME.fullmatch, root.levels[level]))
        or root.all_names_match(level, DATE_NAME)
    )


def _check_level_exists(tree: _Tree, level: int, role: LevelRole) -> None:
    if level >= len(tree.levels):
        raise DabiasError(
            f"The layout puts the {role} at directory level {level + 1}, but {tree.name} has "
            f"{len(tree.levels)}; shorten the layout."
        )


def _apply_rule(tree: _Tree, rule: LayoutRule) -> None:
    """A rule that names no domain level starts below the domain's directory."""
    if LevelRole.DOMAIN not in rule.roles:
        rule = LayoutRule(roles=(*tree.prefix, *rule.roles))
    elif rule.find_level(LevelRole.DOMAIN) != len(tree.prefix) - 1:
        raise DabiasError(
            f"The layout '{rule}' moves the domain level, which no single domain can; give it "
            f"without '{rule.domain}='."
        )
    tree.rule, level = rule, rule.find_level(LevelRole.CLASS)
    tree.class_level = level if level is not None and level < len(tree.levels) else None


def _apply_rules(trees: Sequence[_Tree], rules: Sequence[LayoutRule]) -> None:
    """A domain without a rule's class level is unlabeled, but some domain must have that level."""
    rule_by_domain = {normalize_name(rule.domain or ""): rule for rule in rules}
    domain_keys = [normalize_name(tree.name) for tree in trees]
    for domain, rule in rule_by_domain.items():
        if domain:
            check_known_name("domain for the layout", domain, domain_keys)
        matching = [
            tree
            for tree, name in zip(trees, domain_keys, strict=True)
            if domain == (name if name in rule_by_domain else "")
        ]
        for tree in matching:
            _apply_rule(tree, rule)
        if (
            matching
            and LevelRole.CLASS in rule.roles
            and all(tree.class_level is None for tree in matching)
        ):
            offset = 0 if LevelRole.DOMAIN in rule.roles else len(matching[0].prefix)
            _check_level_exists(
                matching[0], offset + rule.roles.index(LevelRole.CLASS), LevelRole.CLASS
            )


def _count_trees_sharing_names(trees: Sequence[_Tree], tree: _Tree, level: int) -> int:
    names = tree.get_class_names(level)
    others = (other for other in trees if other is not tree)
    return sum(any(names & set(keys) for keys in other.levels) for other in others)


def _infer_class_levels(trees: Sequence[_Tree]) -> None:
    """Pick one domain's class level, then in each other domain the level that shares its names."""

    def rank_candidate(candidate: tuple[_Tree, int]) -> tuple[bool, bool, int]:
        tree, level = candidate
        is_source = bool(SOURCE_NAME.fullmatch(normalize_name(tree.name)))
        return (
            not tree.all_names_match(level, DATE_NAME),
            is_source,
            _count_trees_sharing_names(trees, *candidate),
        )

    candidates = [
        (tree, level)
        for tree in trees
        for level in tree.list_class_candidates()
        if not tree.all_names_match(level, DATE_NAME)
        or _count_trees_sharing_names(trees, tree, level)
    ]
    if not candidates:
        return
    reference, reference_level = max(candidates, key=rank_candidate)
    reference.class_level = reference_level
    class_names = reference.get_class_names(reference_level)
    for _ in trees:  # a domain may share classes only with one that comes after it
        for tree in (tree for tree in trees if tree.class_level is None and not tree.rule):
            overlaps = {
                level: len(class_names & tree.get_class_names(level))
                for level in range(len(tree.prefix), len(tree.levels))
                if len(tree.levels[level]) == 1 or not tree.all_names_match(level, SPLIT_NAME)
            }
            if any(overlaps.values()):
                tree.class_level = max(overlaps, key=overlaps.__getitem__)
                class_names |= tree.get_class_names(tree.class_level)


def _find_class_ambiguity(trees: Sequence[_Tree], tree: _Tree) -> LayoutAmbiguity | None:
    levels = [level for level in tree.list_class_candidates() if level != tree.class_level]
    if tree.class_level is not None:
        sharing_count = _count_trees_sharing_names(trees, tree, tree.class_level)
        levels = [
            level
            for level in levels
            if not tree.all_names_match(level, DATE_NAME)
            and _count_trees_sharing_names(trees, tree, level) >= sharing_count
        ]
    if not levels:
        return None
    return LayoutAmbiguity(
        kind="no_shared_class" if tree.class_level is None else "two_class_levels",
        subject=tree.name,
        level=tree.summarize_level(levels[0], LevelRole.SKIP),
        alternative=LayoutRule(domain=tree.name, roles=tree.get_roles(levels[0])),
    )


def _list_samples(tree: _Tree) -> list[ImageSample]:
    def get_label(entry: ImageEntry) -> str:
        level = tree.class_level
        if level is None or len(entry.parts) <= level + 1:
            return ""
        return "" if normalize_name(entry.parts[level]) == CONTAINER_NAME else entry.parts[level]

    return [
        ImageSample(tree.name, get_label(entry), entry.relative_path, entry)
        for entry in tree.entries
    ]


def infer_layout(
    sources: Sequence[ImageSource], rules: Sequence[LayoutRule], skipped: list[SkippedItem]
) -> tuple[list[ImageSample], ImportLayout]:
    """Assign each file of `sources` a domain and a class.

    Parameters
    ----------
    rules : sequence of LayoutRule
        The user's rules. Whatever they leave open is inferred from the directory names.
    skipped : list of SkippedItem
        Files that lie in no domain's directory are appended to it.

    Returns
    -------
    samples : list of ImageSample
    layout : ImportLayout
        The role of each directory level, and the alternative readings.
    """
    common_rule = next((rule for rule in reversed(rules) if not rule.domain), None)
    ambiguities: list[LayoutAmbiguity] = []
    trees: list[_Tree] = []
    for source in sources:
        root = _Tree(clean_name(source.name), source.entries)
        level = common_rule.find_level(LevelRole.DOMAIN) if common_rule else None
        if not (common_rule or source.is_domain):
            level = _infer_domain_level(root, ambiguities)
        domains = _group_by_domain(root, level, skipped)
        trees += domains
        if level is not None and not rules and _may_be_classes(root, level, domains):
            ambiguity = LayoutAmbiguity(
                kind="domains_or_classes",
                subject=root.name,
                level=root.summarize_level(level, LevelRole.DOMAIN),
                alternative=LayoutRule(roles=root.get_roles(level)),
            )
            ambiguities.append(ambiguity)
    _apply_rules(trees, rules)
    if len(trees) <= MAX_DOMAINS:  # more are rejected, and would take cubic time
        _infer_class_levels(trees)
        ambiguities += filter(None, (_find_class_ambiguity(trees, tree) for tree in trees))
    layouts = tuple(tree.summarize_layout() for tree in trees)
    samples = [sample for tree in trees for sample in _list_samples(tree)]
    return samples, ImportLayout(domains=layouts, ambiguities=tuple(ambiguities))
