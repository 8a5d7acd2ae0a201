// Behaviour is attached by selector, so it also applies to whatever htmx swaps in later.

export function on(type, selector, handle, options) {
  document.addEventListener(
    type,
    (event) => {
      const element = event.target.closest?.(selector);
      if (element) handle(element, event);
    },
    options,
  );
}

/** Calls `setUp` once for each element that matches, now or after a swap. */
export function each(selector, setUp) {
  const seen = new WeakSet();
  const scan = () => {
    for (const element of document.querySelectorAll(selector)) {
      if (seen.has(element)) continue;
      seen.add(element);
      setUp(element);
    }
  };
  scan();
  document.addEventListener("htmx:afterSettle", scan);
}

/** Takes the person to what a form came back to tell them. */
export function focusProblem(form) {
  const invalid = ".field:has(.field-error) :is(input, select, textarea)";
  form.querySelector(`[role="alert"][tabindex], ${invalid}`)?.focus();
}

export function create(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}
