// Reloads the page when the development server has a new build. Only `./run dev` includes this script.

const POLL_INTERVAL_MS = 1000;
const buildName = new URL(import.meta.url).pathname.split("/").at(-2) ?? "";

setInterval(async () => {
  const response = await fetch("./", { cache: "no-store" }).catch(() => undefined);
  if (response?.ok && !(await response.text()).includes(buildName)) location.reload();
}, POLL_INTERVAL_MS);
