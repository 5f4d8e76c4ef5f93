// Displays markup from plotting/gallery.py, and reports clicks on its buttons.
export default function ({ data, parentElement, setTriggerValue }) {
  const root = parentElement.querySelector(".gallery");
  root.onclick = (event) => {
    const button = event.target.closest("[data-pick]");
    if (button) setTriggerValue("picked", { value: Number(button.dataset.pick) });
  };
  if (root.markup === data.markup) return; // a redraw between mousedown and mouseup loses the click
  const focusedValue = parentElement.activeElement?.dataset.pick;
  root.innerHTML = root.markup = data.markup;
  root.querySelector(`[data-pick="${focusedValue}"]`)?.focus();
}
