// A table that is wider than the screen says which of its columns lie to the right.
for (const box of document.querySelectorAll(".scroll")) {
  const hint = box.previousElementSibling;
  const update = () => {
    const edge = box.getBoundingClientRect().right + 1;
    const beyond = [...box.querySelectorAll("thead th")].filter((cell) => cell.getBoundingClientRect().right > edge);
    const columns = beyond.length === 1 ? "1 more column" : `${beyond.length} more columns`;
    hint.hidden = box.scrollWidth <= box.clientWidth + 1;
    hint.textContent = beyond.length ? `Scroll sideways for ${columns} →` : "← Scroll back for the other columns";
  };
  new ResizeObserver(() => requestAnimationFrame(update)).observe(box);
  box.addEventListener("scroll", update);
}
