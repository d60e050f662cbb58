// Follows a job's log until the job has ended.

import { pause, request, whenVisible } from "./requests.js";

async function follow(log) {
  let offset = 0;
  while (true) {
    await whenVisible();
    const piece = await request(`${log.dataset.log}?offset=${offset}`)
      .then((reply) => reply.json())
      .catch(() => null);
    if (piece?.text) {
      const isAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 20;
      log.append(piece.text);
      if (isAtEnd) log.scrollTop = log.scrollHeight;
    }
    if (piece?.complete) return;
    offset = piece?.next ?? offset;
    await pause(piece ? 100 : 2000);
  }
}

document.querySelectorAll("[data-log]").forEach(follow);
