from urllib.parse import urlencode

from playwright.async_api import expect


class Tab:
    """One person at the console. Script errors and requests to anywhere else are its troubles."""

    def __init__(self, page, api):
        self.page, self.api = page, api
        self.url = api.url or api.deployment.url
        self.troubles = []
        page.on("pageerror", self.troubles.append)
        page.on("dialog", lambda dialog: self.troubles.append(dialog.message))
        page.on("console", self._note_policy_violation)
        page.on("request", self._note_stray_request)

    def _note_policy_violation(self, message):
        if "Content Security Policy" in message.text:
            self.troubles.append(message.text)

    def _note_stray_request(self, request):
        if not request.url.startswith((f"{self.url}/", "data:")):
            self.troubles.append(request.url)

    async def go(self, path, **query):
        address = f"{self.url}{path}?{urlencode({'folder': self.api.folder} | query)}"
        return await self.page.goto(address)

    async def sign_in(self):
        await self.go("/")
        await self.fill(Key=self.api.key)
        await self.press("Sign in")
        await expect(self.page.get_by_role("heading", name="Overview")).to_be_visible()

    def field(self, label):
        # By role, since a label's text includes the options of a list inside it.
        by_role = self.page.get_by_role("combobox", name=label, exact=True)
        return by_role.or_(self.page.get_by_label(label, exact=True))

    async def fill(self, values=(), **more):
        for label, value in dict(values, **more).items():
            await self.field(label).fill(value)

    async def choose(self, **options):
        for label, option in options.items():
            await self.field(label).select_option(label=option)

    async def press(self, name, within=None, *, confirm=False):
        await (within or self.page).get_by_role("button", name=name, exact=True).click()
        if confirm:
            await self.press(name, self.page.get_by_role("dialog"))

    async def follow(self, name, within=None):
        await (within or self.page).get_by_role("link", name=name, exact=True).click()
        await self.page.wait_for_load_state()

    async def sees(self, text, within="main"):
        await expect(self.page.locator(within)).to_contain_text(text)

    @property
    def rows(self):
        return self.page.locator("tbody tr")

    def row(self, text):
        return self.rows.filter(has_text=text)

    async def upload(self, name, content):
        file = {"name": name, "mimeType": "text/plain", "buffer": content.encode()}
        await self.page.locator("[type=file]").set_input_files(file)


async def failed_item(api, queue, body, reason="no purchase order"):
    """Add an item and fail it. `body` is JSON text, so that its numbers stay as written."""
    item = await api.ok("POST", f"/queues/{queue}/items", body.replace("{", '{"start": true,', 1))
    error = {"type": "business", "reason": reason, "details": reason}
    await api.post(f"/items/{item['id']}/result", status="failed", error=error)
    return item["id"]
