// What the studio does in the browser: sending a file, picking bars, and showing that work is under way.
window.studio = (() => {
  const find = (selector) => document.querySelector(selector);
  let sendFile = null; // sends the file that was opened last, with a choice of its tunes or tracks

  function type(box, text) {
    box.value = text;
    box.dispatchEvent(new Event("input", { bubbles: true }));
  }

  // One byte past the limit is enough for the server to refuse a file, so no more is read.
  function offerUpload(element, trigger, mostBytes) {
    function open(file) {
      if (!file) return;
      const reader = new FileReader();
      reader.onloadend = () => {
        const data = reader.result?.split(",").pop();
        sendFile = (choice) => trigger("upload", { name: file.name, data, choice });
        sendFile(null);
      };
      reader.readAsDataURL(file.slice(0, mostBytes + 1));
    }
    element.addEventListener("change", ({ target }) => {
      open(target.files[0]);
      target.value = ""; // or the same file could not be opened again
    });
    element.addEventListener("dragover", (event) => event.preventDefault());
    element.addEventListener("drop", (event) => {
      event.preventDefault();
      open(event.dataTransfer.files[0]);
    });
  }

  const barsBox = () => find("#own-bars input");
  const barNumbers = () => [...document.querySelectorAll(".studio-number")];

  function typedBars() {
    const spans = [...barsBox().value.matchAll(/(\d+)(?:\s*(?:[-–]|to)\s*(\d+))?/g)];
    const holds = (bar) => spans.some(([, from, to = from]) => Math.min(from, to) <= bar && bar <= Math.max(from, to));
    return new Set(barNumbers().map((number) => Number(number.dataset.bar)).filter(holds));
  }

  function markBars() {
    if (!barsBox()) return;
    const chosen = typedBars();
    for (const number of barNumbers()) number.setAttribute("aria-checked", chosen.has(Number(number.dataset.bar)));
  }

  function toggleBar(bar) {
    const chosen = typedBars();
    if (!chosen.delete(bar)) chosen.add(bar);
    type(barsBox(), [...chosen].sort((a, b) => a - b).join(", "));
  }

  // A tab's inputs are made when it is first opened.
  async function appeared(selector) {
    while (!find(selector)) await new Promise(requestAnimationFrame);
    return find(selector);
  }

  async function reuse(abc) {
    find("#own-tab-button").click();
    type(await appeared("#own-tune textarea"), abc);
    scrollTo({ top: 0 });
  }

  document.addEventListener("click", ({ target }) => {
    const [bar, result] = [target.closest("[data-bar]"), target.closest(".studio-reuse")];
    if (bar) toggleBar(Number(bar.dataset.bar));
    if (result) reuse(result.dataset.abc);
  });
  document.addEventListener("keydown", (event) => {
    if (!event.target.matches(".studio-number") || ![" ", "Enter"].includes(event.key)) return;
    event.preventDefault();
    toggleBar(Number(event.target.dataset.bar));
  });
  document.addEventListener("input", ({ target }) => target === barsBox() && markBars());
  document.addEventListener("change", ({ target }) => target.matches(".studio-choices select") && sendFile(target.value));

  function setBusy(panel, isBusy) {
    for (const part of ["go", "results"]) find(`#${panel}-${part}`).setAttribute("aria-busy", isBusy);
  }

  // On a phone, the mistake or the results may be off the screen.
  function finish(panel) {
    setBusy(panel, false);
    setTimeout(() => {
      const mistakes = [...document.querySelectorAll(`[id^=${panel}-] [role=alert]`)];
      const shown = mistakes.find((mistake) => mistake.checkVisibility()) ?? find(`#${panel}-results .hfs-buttons`);
      const { top = 0, bottom = 0 } = shown?.getBoundingClientRect() ?? {};
      if (top < 0 || bottom > innerHeight - 100) shown?.scrollIntoView({ block: "center", behavior: "smooth" });
    }, 100);
  }

  return { offerUpload, markBars, finish, start: (panel) => setBusy(panel, true) };
})();
