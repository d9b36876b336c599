// <hfs-scores> draws, plays and saves what score_view.py packed into it. It knows nothing of notation.
(() => {
  if (customElements.get("hfs-scores")) return;

  const NARROW_BELOW = 620; // pixels
  const LEAD_IN = 0.12; // seconds before the first note
  const LOOK_AHEAD = 3; // seconds of notes that are handed to the audio clock
  const VOICES = { notes: { type: "triangle", gain: 0.25 }, backing: { type: "sine", gain: 0.045 } };
  const MEDIA_TYPES = { mid: "audio/midi", abc: "text/vnd.abc", musicxml: "application/vnd.recordare.musicxml+xml" };

  let audio = null;
  let playback = null; // one tune plays at a time on a page

  const toBytes = (text) => Uint8Array.from(text, (character) => character.charCodeAt(0));

  function unpack(packed) {
    const stream = new Blob([toBytes(atob(packed))]).stream().pipeThrough(new DecompressionStream("gzip"));
    return new Response(stream).json();
  }

  // Every sheet on the page shares one copy of each clef, note head and accidental.
  function defineGlyphs(glyphs) {
    if (!document.getElementById("hfs-glyphs")) {
      const store = '<svg id="hfs-glyphs" aria-hidden="true" style="position:absolute;width:0;height:0"></svg>';
      document.body.insertAdjacentHTML("beforeend", store);
    }
    for (const [id, shape] of Object.entries(glyphs)) {
      if (document.getElementById(id)) continue;
      const symbol = `<symbol id="${id}" overflow="visible">${shape}</symbol>`;
      document.getElementById("hfs-glyphs").insertAdjacentHTML("beforeend", symbol);
    }
  }

  function draw(card, tune) {
    const sheet = card.querySelector(".hfs-sheet");
    if (!sheet?.clientWidth) return;
    const layout = sheet.clientWidth < NARROW_BELOW ? "narrow" : "wide";
    if (sheet.dataset.layout === layout && sheet.firstChild) return;
    sheet.dataset.layout = layout;
    sheet.innerHTML = tune[layout];
    if (tune.shades) drawHalos(sheet, tune);
    if (tune.descriptions) markPeak(card, tune);
  }

  // A repeated note has the halo of its highest value.
  function drawHalos(sheet, { shades, heads }) {
    const drawn = sheet.querySelectorAll(".hfs-note");
    shades.forEach((amount, note) => {
      const { classList, style } = drawn[heads[note][0]];
      classList.add("hfs-shaded");
      style.setProperty("--hfs-amount", Math.max(amount, style.getPropertyValue("--hfs-amount")));
    });
  }

  function markPeak(card, { descriptions, heads, peak }) {
    card.querySelector("output").value = descriptions[peak];
    const highest = card.querySelectorAll(".hfs-note")[heads[peak][0]];
    const { e: x } = highest.firstChild.transform.baseVal[0].matrix;
    const y = highest.closest(".hfs-staff").getBBox().y - 80;
    highest.classList.add("hfs-peak", "hfs-chosen");
    highest.insertAdjacentHTML("beforeend", `<path class="hfs-pointer" d="M${x + 115} ${y}l-150 -260h300z"/>`);
  }

  // A finger need not hit the note itself.
  function nearestHead(sheet, { clientX, clientY }) {
    const distance = (head) => {
      const { x, y, width, height } = head.firstChild.getBoundingClientRect();
      return Math.hypot(x + width / 2 - clientX, y + height / 2 - clientY);
    };
    return [...sheet.querySelectorAll(".hfs-shaded")].reduce((a, b) => (distance(b) < distance(a) ? b : a));
  }

  function nextHead(sheet, step) {
    const heads = [...sheet.querySelectorAll(".hfs-shaded")];
    return heads.at((heads.indexOf(sheet.querySelector(".hfs-chosen")) + step) % heads.length);
  }

  function describe(card, tune, head) {
    card.querySelector(".hfs-chosen").classList.remove("hfs-chosen");
    head.classList.add("hfs-chosen");
    const number = [...card.querySelectorAll(".hfs-note")].indexOf(head);
    card.querySelector("output").value = tune.descriptions.find((_, note) => tune.heads[note][0] === number);
  }

  function save(button, tune) {
    const { format, file } = button.dataset;
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([toBytes(tune.files[format])], { type: MEDIA_TYPES[format] }));
    link.download = file;
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  }

  function isInView(element, margin = 0) {
    const { top, bottom } = element.getBoundingClientRect();
    return top >= margin && bottom <= innerHeight;
  }

  class Playback {
    constructor(card, tune) {
      Object.assign(this, { card, tune, lit: [], sounding: 0, scheduled: { notes: 0, backing: 0 } });
      this.output = new GainNode(audio);
      this.output.connect(audio.destination);
      const tempo = card.querySelector(".hfs-tempo input");
      if (!tempo.checkValidity()) tempo.value = tempo.defaultValue;
      this.rate = (1000 * tempo.value) / tempo.defaultValue; // the tune's milliseconds in a second
      this.start = audio.currentTime + LEAD_IN;
      this.end = [...tune.notes, ...tune.backing].reduce((end, [start, length]) => Math.max(end, start + length), 0);
      this.timer = setInterval(() => this.advance(), 20);
      this.showButton("Stop");
      this.advance();
    }

    advance() {
      const now = this.rate * (audio.currentTime - this.start);
      if (now > this.end || document.hidden || !this.card.checkVisibility()) return this.stop();
      for (const [name, voice] of Object.entries(VOICES)) {
        const notes = this.tune[name];
        while (notes[this.scheduled[name]]?.[0] < now + this.rate * LOOK_AHEAD) {
          this.sound(notes[this.scheduled[name]++], voice);
        }
      }
      const { notes, heads } = this.tune;
      while (notes[this.sounding + 1]?.[0] <= now) this.sounding++;
      const [start, length] = notes[this.sounding];
      this.light(heads && start <= now && now < start + length ? heads[this.sounding] : []);
    }

    sound([start, length, pitch], { type, gain }) {
      const [time, seconds] = [this.start + start / this.rate, length / this.rate];
      const tone = new OscillatorNode(audio, { type, frequency: 440 * 2 ** ((pitch - 69) / 12) });
      const level = new GainNode(audio, { gain: 0 });
      level.gain.setTargetAtTime(gain, time, 0.005);
      level.gain.setTargetAtTime(0, time + Math.max(0.8 * seconds, seconds - 0.06), 0.015);
      tone.connect(level).connect(this.output);
      tone.start(time);
      tone.stop(time + seconds + 0.1);
    }

    light(numbers) {
      const all = this.card.getElementsByClassName("hfs-note");
      const heads = numbers.map((number) => all[number]).filter(Boolean);
      if (heads[0] === this.lit[0]) return;
      for (const head of this.lit) head.classList.remove("hfs-lit");
      for (const head of heads) head.classList.add("hfs-lit");
      this.lit = heads;
      if (heads.length) this.follow(heads[0]);
    }

    // Scroll with the music, unless the reader has scrolled away from it.
    follow(head) {
      const isCovered = !isInView(head, this.card.querySelector(".hfs-buttons").offsetHeight);
      if (isCovered && (!this.followed || isInView(this.followed))) head.scrollIntoView({ block: "center" });
      this.followed = head;
    }

    showButton(verb) {
      const button = this.card.querySelector(".hfs-play");
      button.textContent = verb;
      button.setAttribute("aria-label", `${verb} ${this.card.getAttribute("aria-label")}`);
      this.card.classList.toggle("hfs-playing", verb === "Stop");
    }

    restart() {
      this.stop();
      playback = new Playback(this.card, this.tune);
    }

    stop() {
      clearInterval(this.timer);
      this.output.gain.setTargetAtTime(0, audio.currentTime, 0.01);
      setTimeout(() => this.output.disconnect(), 200);
      this.light([]);
      this.showButton("Play");
      playback = null;
    }
  }

  class Scores extends HTMLElement {
    // A host may keep this element and change what is in it.
    static observedAttributes = ["data-packed"];

    constructor() {
      super();
      this.resizing = new ResizeObserver(() => this.drawShown());
      this.rewriting = new MutationObserver(() => this.drawShown());
      this.addEventListener("click", (event) => this.press(event.target.closest("button")));
      this.addEventListener("click", (event) => this.chooseNote(event, (sheet) => nearestHead(sheet, event)));
      this.addEventListener("keydown", (event) => {
        const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
        if (step) this.chooseNote(event, (sheet) => nextHead(sheet, step));
      });
      this.addEventListener("change", ({ target }) => {
        if (target.type === "radio") this.choose(Number(target.value));
        else if (playback?.card.contains(target)) playback.restart();
      });
    }

    attributeChangedCallback() {
      if (this.contains(playback?.card ?? null)) playback.stop();
      for (const sheet of this.querySelectorAll(".hfs-sheet")) delete sheet.dataset.layout;
      this.unpacked = unpack(this.dataset.packed);
    }

    connectedCallback() {
      this.resizing.observe(this);
      this.rewriting.observe(this, { childList: true, subtree: true });
    }

    disconnectedCallback() {
      this.resizing.disconnect();
      this.rewriting.disconnect();
    }

    get cards() {
      return [...this.querySelectorAll(".hfs-card")];
    }

    async drawShown() {
      const { glyphs, tunes } = await this.unpacked;
      await new Promise(requestAnimationFrame);
      defineGlyphs(glyphs);
      this.cards.forEach((card, number) => card.hidden || draw(card, tunes[number]));
    }

    choose(chosen) {
      this.cards.forEach((card, number) => (card.hidden = number !== chosen));
      this.drawShown();
    }

    async chooseNote({ target }, findHead) {
      const sheet = target.closest(".hfs-sheet:has(.hfs-peak)");
      if (!sheet) return;
      const card = sheet.closest(".hfs-card");
      describe(card, (await this.unpacked).tunes[this.cards.indexOf(card)], findHead(sheet));
    }

    async press(button) {
      if (!button) return;
      const card = button.closest(".hfs-card");
      const isPlay = button.matches(".hfs-play");
      if (isPlay) (audio ??= new AudioContext()).resume(); // browsers allow this only during the click
      const tune = (await this.unpacked).tunes[this.cards.indexOf(card)];
      if (!isPlay) return save(button, tune);
      const wasPlaying = playback?.card === card;
      playback?.stop();
      if (!wasPlaying) playback = new Playback(card, tune);
    }
  }

  customElements.define("hfs-scores", Scores);
})();
