// Light or dark: the system's choice, until the button overrides it.

const KEY = "surefoot-theme";
const button = document.getElementById("theme");
const system = matchMedia("(prefers-color-scheme: dark)");

const isDark = () => (localStorage.getItem(KEY) ?? (system.matches ? "dark" : "light")) === "dark";

function apply() {
  document.documentElement.dataset.theme = isDark() ? "dark" : "light";
  button.ariaPressed = String(isDark());
}

button.addEventListener("click", () => {
  localStorage.setItem(KEY, isDark() ? "light" : "dark");
  apply();
});
system.addEventListener("change", apply);
apply();
