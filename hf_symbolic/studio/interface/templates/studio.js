// What the studio does in the browser: keeping and undoing work, sending a file, picking bars, and saving a PDF.
window.studio = (() => {
  const STORAGE_KEY = "hf-symbolic-studio";
  const UNDO_STEPS = 30;
  const find = (selector) => document.querySelector(selector);

  // The values of each panel's inputs and results, the own panel's earlier values, and the tab that is open.
  const state = { new: {}, own: {}, history: [], tab: null };
  let apply = null; // makes Gradio call `restore` for each panel
  const restored = new Set(); // the panels whose first values have been set
  const files = []; // those that have been opened. A menu of tunes or tracks has its file's number, from 1.
  let sendFile = null;

  try {
    Object.assign(state, JSON.parse(localStorage.getItem(STORAGE_KEY)));
  } catch {} // storage is switched off

  // Files are not stored, nor the results of earlier steps. If there is still no room, the latest results go too.
  function store() {
    document.documentElement.toggleAttribute("data-can-undo", state.history.length > 0);
    const small = (values) => ({ ...values, choices: "", results: "" });
    const kept = { ...state, own: { ...state.own, choices: "" }, history: state.history.map(small) };
    for (const attempt of [kept, { ...kept, new: small(state.new), own: small(state.own) }]) {
      try {
        return localStorage.setItem(STORAGE_KEY, JSON.stringify(attempt));
      } catch {}
    }
  }

  function save(panel, names, values) {
    if (!restored.has(panel)) return;
    const before = state[panel];
    state[panel] = Object.fromEntries(names.map((name, index) => [name, values[index]]));
    if (panel === "own") noteStep(before);
    store();
  }

  function restore(panel, names, defaults) {
    if (!restored.has(panel) && state.tab) document.getElementById(state.tab)?.click();
    restored.add(panel);
    const values = names.map((name, index) => state[panel][name] ?? defaults[index]);
    save(panel, names, values);
    return values;
  }

  // A step is anything but typing that replaces the tune or its results. Gradio may report one in several changes.
  let stepFrom = null;
  const beginStep = () => (stepFrom = state.own);

  function noteStep(before) {
    const isChanged = (name) => before[name] !== state.own[name];
    if (!stepFrom || !["tune", "results"].some(isChanged)) return;
    if (stepFrom.tune) state.history = [...state.history, stepFrom].slice(-UNDO_STEPS);
    stepFrom = null;
  }

  function setOwn(values) {
    const before = state.own;
    state.own = values;
    noteStep(before);
    apply();
  }

  function undo() {
    stepFrom = null;
    setOwn(state.history.pop());
  }

  function reuse(abc) {
    find("#own-tab-button").click();
    beginStep();
    setOwn({ ...state.own, tune: abc, choices: "", bars: "", results: "" });
    scrollTo({ top: 0 });
  }

  // Gradio cannot give a text box its list of suggestions, so that is done when the box is first approached.
  function suggest({ target }) {
    const field = target.matches?.("input") && target.closest(".studio-field");
    const list = field && field.querySelector("datalist");
    if (list) target.setAttribute("list", (list.id = `${field.id}-list`));
  }
  for (const name of ["pointerover", "focusin"]) document.addEventListener(name, suggest);

  // One byte past the limit is enough for the server to refuse a file, so no more is read.
  function offerUpload(element, trigger, mostBytes) {
    sendFile = (number, choices = {}) => {
      beginStep();
      trigger("upload", { ...files[number - 1], number, ...choices });
    };
    function open(chosen) {
      if (!chosen) return;
      const reader = new FileReader();
      reader.onloadend = () => sendFile(files.push({ name: chosen.name, data: reader.result?.split(",").pop() }));
      reader.readAsDataURL(chosen.slice(0, mostBytes + 1));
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

  // Gradio reuses the form's elements, which would go on showing an earlier choice, or one that failed.
  function showChoices() {
    requestAnimationFrame(() => find(".studio-choices")?.reset());
  }

  function chooseFromFile(input) {
    const { choice, first, last } = Object.fromEntries(new FormData(input.form));
    sendFile(input.form.dataset.file, input.name === "choice" ? { choice } : { choice, first, last });
  }

  async function savePdf(button) {
    const results = button.closest(".studio-results");
    const body = [...results.querySelectorAll("[data-abc]")].map((each) => each.dataset.abc).join("\n");
    const answer = await fetch("pdf", { method: "POST", body }).catch(() => null);
    if (!answer?.ok) {
      results.querySelector("[role=status]").textContent = (await answer?.text()) ?? "The studio did not answer.";
      return;
    }
    const href = URL.createObjectURL(await answer.blob());
    Object.assign(document.createElement("a"), { href, download: button.dataset.file }).click();
  }

  const barsBox = () => find("#own-bars input");
  const barNumbers = () => [...document.querySelectorAll(".studio-bar")];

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
    barsBox().value = [...chosen].sort((a, b) => a - b).join(", ");
    barsBox().dispatchEvent(new Event("input", { bubbles: true }));
  }

  document.addEventListener("click", ({ target }) => {
    const selectors = [".studio-bar", ".studio-reuse", ".studio-pdf", "[role=tab]"];
    const [bar, result, pdf, tab] = selectors.map((selector) => target.closest(selector));
    if (bar) toggleBar(Number(bar.dataset.bar));
    if (result) reuse(result.dataset.abc);
    if (pdf) savePdf(pdf);
    if (target.closest(".studio-undo")) undo();
    if (tab) {
      state.tab = tab.id;
      store();
    }
  });
  document.addEventListener("keydown", (event) => {
    if (!event.target.matches(".studio-bar") || ![" ", "Enter"].includes(event.key)) return;
    event.preventDefault();
    toggleBar(Number(event.target.dataset.bar));
  });
  document.addEventListener("input", ({ target }) => target === barsBox() && markBars());
  document.addEventListener("change", ({ target }) => target.closest(".studio-choices") && chooseFromFile(target));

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

  function start(panel) {
    if (panel === "own") beginStep();
    setBusy(panel, true);
  }

  const connect = (trigger) => (apply = trigger);
  return { connect, save, restore, offerUpload, showChoices, markBars, start, finish };
})();
