// Joins the emulator to the workspace's shell: binary messages are the terminal's bytes, and a
// text message is its new size, or says how many more bytes it has drawn.
import { Terminal } from "./xterm/xterm.mjs";

const byId = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
const frame = byId("terminal");
const terminal = new Terminal({
  cursorBlink: true,
  fontFamily: getComputedStyle(frame).fontFamily,
  fontSize: 13,
  scrollback: 10000,
  theme: { background: "#0e1117", foreground: "#dde3ee" },
});
terminal.open(frame);

function fit() {
  const screen = frame.querySelector(".xterm-screen")?.getBoundingClientRect();
  if (!screen?.width) return;
  const scrollbar = 14;
  const columns = Math.floor((frame.clientWidth - scrollbar) / (screen.width / terminal.cols));
  terminal.resize(Math.max(columns, 20), Math.max(Math.floor(frame.clientHeight / (screen.height / terminal.rows)), 5));
}
fit();
new ResizeObserver(fit).observe(frame);

const address = new URL(`${frame.dataset.socket}?paced&columns=${terminal.cols}&rows=${terminal.rows}`, location.href.replace(/^http/, "ws"));
const socket = new WebSocket(address);
socket.binaryType = "arraybuffer";

/** @param {string | Uint8Array<ArrayBuffer>} message */
function send(message) {
  if (socket.readyState === WebSocket.OPEN) socket.send(message);
}
const sendSize = () => send(JSON.stringify({ columns: terminal.cols, rows: terminal.rows }));

socket.onopen = () => {
  byId("terminal-state").textContent = "connected";
  sendSize();
  terminal.focus();
};
socket.onmessage = ({ data }) => terminal.write(new Uint8Array(data), () => send(JSON.stringify({ drawn: data.byteLength })));
socket.onclose = () => {
  byId("terminal-state").textContent = "the shell has ended";
  byId("terminal-again").hidden = false;
};
terminal.onResize(sendSize);
terminal.onData((text) => send(new TextEncoder().encode(text)));
terminal.onBinary((bytes) => send(Uint8Array.from(bytes, (c) => c.charCodeAt(0))));
// Tab belongs to the shell, so the keyboard needs another way out.
terminal.attachCustomKeyEventHandler((event) => {
  if (event.key !== "Escape" || !event.shiftKey) return true;
  event.preventDefault();
  byId("terminal-back").focus();
  return false;
});
