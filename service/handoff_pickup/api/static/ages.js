// Shows times as ages, and keeps them running.

const UNITS = [
  { name: "d", seconds: 86400 },
  { name: "h", seconds: 3600 },
  { name: "min", seconds: 60 },
];

function showAges() {
  for (const time of document.querySelectorAll("time[data-age]")) {
    const seconds = (Date.now() - Date.parse(time.dateTime)) / 1000;
    const unit = UNITS.find((each) => seconds >= each.seconds);
    const age = unit ? `${Math.floor(seconds / unit.seconds)} ${unit.name} ago` : "just now";
    if (time.textContent !== age) time.textContent = age;
  }
}

showAges();
setInterval(showAges, 10_000);
document.addEventListener("board:updated", showAges);
document.addEventListener("visibilitychange", showAges);
