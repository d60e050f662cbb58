// Arrow keys move through a calendar's days, and Escape or a click elsewhere closes a menu.

const STEPS = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -7, ArrowDown: 7 };

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") document.querySelector(".menu[open] summary")?.click();
  if (event.target.name === "day" && event.key in STEPS) {
    event.preventDefault();
    const days = [...document.getElementsByName("day")];
    days[days.indexOf(event.target) + STEPS[event.key]]?.focus();
  }
});

document.addEventListener("click", ({ target }) => {
  if (!target.closest(".menu")) document.querySelector(".menu")?.removeAttribute("open");
});
