// Shows every time in the browser's own zone, or as an age that keeps running.

const UNITS = [
  { name: "d", seconds: 86400 },
  { name: "h", seconds: 3600 },
  { name: "min", seconds: 60 },
];

const LOCAL = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "short" });

export function localTime(date) {
  return LOCAL.format(date);
}

function ageOf(date) {
  const seconds = (Date.now() - date) / 1000;
  const unit = UNITS.find((each) => seconds >= each.seconds);
  return unit ? `${Math.floor(seconds / unit.seconds)} ${unit.name} ago` : "just now";
}

function showTimes() {
  for (const time of document.querySelectorAll("time")) {
    const date = Date.parse(time.dateTime);
    if (Number.isNaN(date)) continue;
    const isAge = "age" in time.dataset;
    const text = isAge ? ageOf(date) : localTime(date);
    if (time.textContent !== text) time.textContent = text;
    if (isAge) time.title = localTime(date);
  }
}

showTimes();
setInterval(showTimes, 10_000);
document.addEventListener("board:updated", showTimes);
document.addEventListener("visibilitychange", showTimes);
