// A table or equation that scrolls must be reachable by keyboard. The theme sees only to code.
addEventListener("load", async () => {
  await window.MathJax?.startup?.promise;
  const observer = new ResizeObserver((entries) => {
    for (const { target } of entries) {
      if (target.scrollWidth > target.clientWidth) target.tabIndex = 0;
      else target.removeAttribute("tabindex");
    }
  });
  const boxes = ".pst-scrollable-table-container, div.math, div.math mjx-container";
  document.querySelectorAll(boxes).forEach((box) => observer.observe(box));
});

// MyST-NB names every folded cell "Toggle hidden content", which hides its words from screen readers.
addEventListener("DOMContentLoaded", () => {
  for (const fold of document.querySelectorAll(".cell summary")) fold.removeAttribute("aria-label");
});

// A site opened from disk may not fetch its own pages, so its search lists titles alone.
if (location.protocol === "file:") DOCUMENTATION_OPTIONS.SHOW_SEARCH_SUMMARY = false;
