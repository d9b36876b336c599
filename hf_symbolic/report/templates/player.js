const SECONDS_PER_QUARTER = 0.45;
let stopPlaying = () => {};

function add(svg, tag, attributes) {
  const element = document.createElementNS(svg.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return svg.appendChild(element);
}

function draw(svg, { notes, barLines }) {
  const pitches = notes.length ? notes.map((note) => note[2]) : [60];
  const top = Math.max(...pitches) + 1;
  const height = Math.max(top - Math.min(...pitches) + 2, 16);
  svg.setAttribute("viewBox", `0 0 ${barLines.at(-1) || 1} ${height}`);
  for (const x of barLines) add(svg, "line", { x1: x, x2: x, y2: height });
  for (const [x, length, pitch] of notes) add(svg, "rect", { x, y: top - pitch, width: length * 0.92, height: 1 });
}

function sound(audio, start, seconds, pitch) {
  const tone = new OscillatorNode(audio, { type: "triangle", frequency: 440 * 2 ** ((pitch - 69) / 12) });
  const level = new GainNode(audio, { gain: 0 });
  level.gain.setTargetAtTime(0.25, start, 0.005);
  level.gain.setTargetAtTime(0, start + 0.8 * seconds, 0.015);
  tone.connect(level).connect(audio.destination);
  tone.start(start);
  tone.stop(start + seconds + 0.1);
}

function play(button, svg, { notes, barLines }) {
  const audio = new AudioContext();
  const start = audio.currentTime + 0.1 - (notes[0]?.[0] ?? 0) * SECONDS_PER_QUARTER;
  for (const [onset, length, pitch] of notes) {
    sound(audio, start + onset * SECONDS_PER_QUARTER, length * SECONDS_PER_QUARTER, pitch);
  }
  const playhead = add(svg, "line", { class: "playhead", y2: 200 });
  const timer = setInterval(() => {
    const quarters = (audio.currentTime - start) / SECONDS_PER_QUARTER;
    playhead.setAttribute("transform", `translate(${quarters})`);
    if (quarters > barLines.at(-1)) stopPlaying();
  }, 30);
  const show = (playing) => Object.assign(button, { textContent: playing ? "Stop" : "Play", ariaPressed: playing });
  show(true);
  stopPlaying = () => {
    stopPlaying = () => {};
    clearInterval(timer);
    playhead.remove();
    audio.close();
    show(false);
  };
}

for (const roll of document.querySelectorAll(".roll")) {
  const [button, svg, music] = [roll.querySelector("button"), roll.querySelector("svg"), JSON.parse(roll.dataset.music)];
  draw(svg, music);
  button.addEventListener("click", () => {
    const wasPlaying = button.ariaPressed === "true";
    stopPlaying();
    if (!wasPlaying) play(button, svg, music);
  });
}
