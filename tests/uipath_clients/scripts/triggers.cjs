const assert = require("node:assert/strict");
const { promisify } = require("node:util");
const Orchestrator = require("uipath-orchestrator");

const [hostname, port] = process.env.ALLOWED_ADDRESS.split(":");
const key = process.env.UIPATH_ACCESS_TOKEN;

async function exercise(name, login) {
  const client = new Orchestrator({ hostname, port: Number(port), isSecure: false, ...login });
  const send = (method, ...given) => promisify(client[method].bind(client))(...given);
  const odata = (method, ...given) => promisify(client.v2.odata[method].bind(client.v2.odata))(...given);
  const first = async (path, $filter) => (await send("get", `/odata/${path}`, { $filter })).value[0];

  const folder = await first("Folders", `DisplayName eq '${process.env.UIPATH_FOLDER_PATH}'`);
  client.switchOrganizationUnitId(folder.Id);
  const release = await first("Releases", "Name eq 'book'");
  const queue = await first("QueueDefinitions", "Name eq 'invoices'");

  const zone = { TimeZoneId: "Tokyo Standard Time" };
  const days = ["2099-01-01T00:00:00Z"];
  const calendar = await send("post", "/odata/Calendars", { Name: name, ...zone, ExcludedDates: days });
  const calendarPath = `/odata/Calendars(${calendar.Id})`;

  const cron = { StartProcessCron: "0 0 9 1-3 1 ? 2099", StartProcessCronDetails: '{"type":5}' };
  const common = { ReleaseId: release.Id, Enabled: true, ...zone };
  const { Id } = await send("post", "/odata/ProcessSchedules", {
    Name: name, ...common, ...cron, StartStrategy: 2, CalendarId: calendar.Id,
  });
  const read = () => odata("getProcessSchedule", Id, {});
  assert.equal((await read()).StartProcessNextOccurrence, "2099-01-02T00:00:00Z");
  assert.equal((await read()).StartProcessCronDetails, cron.StartProcessCronDetails);

  days.push("2099-01-02T00:00:00Z");
  await send("put", calendarPath, { ...calendar, ExcludedDates: days });
  assert.deepEqual((await send("get", calendarPath, {})).ExcludedDates, days);
  assert.equal((await read()).StartProcessNextOccurrence, "2099-01-03T00:00:00Z");
  await odata("putProcessSchedule", Id, { ...(await read()), StartStrategy: 3 });
  assert.equal((await read()).StartStrategy, 3);

  const onItems = await send("post", "/odata/ProcessSchedules", {
    Name: `${name} on items`, ...common, QueueDefinitionId: queue.Id,
    ItemsActivationThreshold: 31, ItemsPerJobActivationTarget: 10, MaxJobsForActivation: 3,
  });
  assert.equal(onItems.MaxJobsForActivation, 3);
  const scheduleIds = [Id, onItems.Id];
  const reply = await odata("postSetProcessScheduleEnabled", { scheduleIds, enabled: false });
  assert.deepEqual(reply, { value: true });
  const disabled = await odata("getProcessSchedules", { $filter: "Enabled eq false", $orderby: "Name" });
  assert.deepEqual(disabled.value.map((trigger) => trigger.Id), scheduleIds);

  await assert.rejects(send("delete", calendarPath), { statusCode: 409 });
  for (const id of scheduleIds) await odata("deleteProcessSchedule", id);
  await send("delete", calendarPath);
  await assert.rejects(read(), { statusCode: 404 });
}

async function main() {
  await exercise("with a token", { accessToken: key });
  await exercise("with a password", { tenancyName: "any", usernameOrEmailAddress: "any", password: key });
  console.log("done");
}

main();
