// On a narrow screen the sidebar and the tabs scroll sideways, which could hide the current page.

function centreCurrentLinks() {
  for (const link of document.querySelectorAll("nav > [aria-current]")) {
    const nav = link.parentElement;
    const [inner, outer] = [link.getBoundingClientRect(), nav.getBoundingClientRect()];
    nav.scrollLeft += inner.left - outer.left - (outer.width - inner.width) / 2;
  }
}

// Also runs once at the start. A phone's height changes as it scrolls, so only width counts.
let width;
new ResizeObserver(() => {
  if (width !== innerWidth) centreCurrentLinks();
  width = innerWidth;
}).observe(document.documentElement);
