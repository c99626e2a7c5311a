// The service words its messages for a terminal too. The screen keeps the cause, and gives advice that a finger can follow.
import { status } from "./state.js";

const COMPUTER = "That needs lidhm on a computer.";
const ADVICE = [
  [/\bsystemctl\b/, () => ""],
  [/\bsudo\b|\binstall\.sh\b|\bpip install\b|\blidhm doctor\b/, () => "Ask whoever installed the instrument."],
  [/\blidhm calibrat(e|ions)\b/, () => "See the Calibrate screen."],
  [/\blidhm smear cells\b/, () => ""],
  [/`lidhm smear`/, () => (status.reads_smears ? "Choose New smear in History." : COMPUTER)],
  [/\bFor a hologram, use\b/, () => "Upload a hologram on the Capture screen."],
  [/\blidhm (analyze|backup|capture|reconstruct|restore|serve|simulate|smear|train)\b|--help\b/, () => COMPUTER],
  [/(?<![\w-])--([a-z]+(-[a-z]+)*-(nm|um|mm|level|index)|bayer|roi)\b/, (_, option) => `State ${option.replaceAll("-", "_")} in the hologram's JSON sidecar.`],
  [/--background\b/, () => "Take a blank frame on the Device screen."],
  [/(?<![\w-])--[a-z]{3}/, () => COMPUTER],
];
const FOLDERS = /(?<=^|[\s(])\/(?:[^\s/]+\/)+(?=[^\s/])/g;

export const sentences = (text) => text.split(/(?<=[.?!])\s+(?=[^a-z])/);

export function plain(text) {
  const advice = new Set();
  const kept = sentences(text.replace(FOLDERS, "")).map((sentence, index) => {
    const bare = sentence.replace(/\s*\([^()]*\)/g, (aside) => (ADVICE.some(([words]) => words.test(aside)) ? "" : aside));
    const [words, say] = ADVICE.find(([words]) => words.test(bare)) ?? [];
    if (!words) return bare;
    const found = words.exec(bare);
    advice.add(say(...found));
    // The first sentence names the cause, so only its last clause can be advice.
    return index ? "" : (/^(.*)[:;,] /.exec(bare.slice(0, found.index))?.[1].concat(".") ?? bare.replace(/,? with --[a-z-]+/, ""));
  });
  return [...kept, ...advice].filter(Boolean).join(" ");
}
