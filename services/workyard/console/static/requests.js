export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

export async function whenVisible() {
  while (document.hidden) {
    await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  }
}

export async function request(address, options = {}) {
  const reply = await fetch(address, { ...options, headers: { "X-Workyard-Script": "1" } });
  if (reply.redirected) {
    location.reload(); // The session has ended. Signing in leads back here.
    throw new Error("Signed out");
  }
  return reply;
}

export const parse = async (reply) => new DOMParser().parseFromString(await reply.text(), "text/html");
