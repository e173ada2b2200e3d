export const number = (n) => n.toLocaleString("en");
export const plural = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
export const capital = (text) => text[0].toUpperCase() + text.slice(1);

const units = [["d", 86400], ["h", 3600], ["m", 60], ["s", 1]];

// duration gives the two largest units: "2h 5m".
export function duration(seconds) {
  if (seconds < 0.001) return "<1 ms";
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 10) return `${Number(seconds.toFixed(1))}s`;
  const whole = Math.round(seconds);
  const at = units.findIndex(([, size]) => whole >= size);
  const [[big, bigSize], [small, smallSize] = []] = units.slice(at);
  const rest = Math.floor((whole % bigSize) / smallSize);
  return `${Math.floor(whole / bigSize)}${big}${rest ? ` ${rest}${small}` : ""}`;
}

export function relative(time) {
  const seconds = Math.round((new Date(time) - Date.now()) / 1000);
  if (seconds === 0) return "now";
  return seconds > 0 ? `in ${duration(seconds)}` : `${duration(-seconds)} ago`;
}

export function clock(time, withSeconds = true) {
  const date = new Date(time);
  const today = date.toDateString() === new Date().toDateString();
  return date.toLocaleString(undefined, {
    ...(!today && { month: "short", day: "numeric" }),
    ...(withSeconds && { second: "2-digit" }),
    hour: "2-digit",
    minute: "2-digit",
    hourCycle: "h23",
  });
}

// indent lays out a JSON text, and returns any other as it is. It works on tokens: parsing would round long numbers.
export function indent(text) {
  try {
    JSON.parse(text);
  } catch {
    return text;
  }
  let depth = 0;
  const newline = () => `\n${"  ".repeat(Math.min(depth, 20))}`;
  return text.replace(/"(?:[^"\\]+|\\.)*"|\{\s*\}|\[\s*\]|[{}[\],:]|\s+/g, (token) => {
    if (token === "{" || token === "[") return (depth++, token + newline());
    if (token === "}" || token === "]") return (depth--, newline() + token);
    if (token === ",") return `,${newline()}`;
    return token === ":" ? ": " : token.trim();
  });
}
