"""What a user does on Studio's page."""

import json

from playwright.sync_api import expect

from server import wait_until


class Studio:
    def __init__(self, page, server):
        self.page, self.server = page, server
        self.dialog = page.get_by_role("dialog")
        self.dock = page.get_by_role("tabpanel")
        self.nodes = page.locator(".react-flow__node")
        self.edges = page.locator(".react-flow__edge")

    def button(self, name, within=None):
        return (within or self.page).get_by_role("button", name=name, exact=True)

    def node(self, name):
        """Its label is its kind and its name."""
        return self.page.locator(f".react-flow__node[aria-label$={json.dumps(' ' + name, ensure_ascii=False)}]")

    def select(self, name):
        self.node(name).locator(".card-kind").click()

    def tool(self, name):
        return self.button(name, self.page.get_by_role("navigation", name="Palette"))

    def place(self, kind, x=1000, y=70):
        count = self.nodes.count()
        self.tool(kind).click()
        self.page.locator(".react-flow__pane").click(position={"x": x, "y": y})
        expect(self.nodes).to_have_count(count + 1)
        expect(self.nodes.last).to_be_focused()

    def add(self, kind):
        """By keyboard, which leaves the layout automatic."""
        count = self.nodes.count()
        self.tool(kind).press("Enter")
        expect(self.nodes).to_have_count(count + 1)
        expect(self.nodes.last).to_be_focused()

    def connect(self, source, target):
        count = self.edges.count()
        self.tool("Connector").click()
        self.node(source).drag_to(self.node(target), steps=4)
        expect(self.edges).to_have_count(count + 1)
        expect(self.node(target)).to_be_focused()

    def retype(self, textbox, text):
        textbox.press("Control+a")
        self.page.keyboard.insert_text(text)

    def confirm_typing(self, text, key="Enter"):
        """Replaces what the open field holds."""
        editor = self.page.locator(".field-editor")
        self.retype(editor.get_by_role("textbox"), text)
        self.page.keyboard.press(key)
        expect(editor).to_have_count(0)

    def edit(self, name, field, text, key="Enter"):
        self.node(name).locator(f"button[aria-label^='{field}:']").dblclick()
        self.confirm_typing(text, key)

    def unfold(self, name, part):
        fold = self.button(part, self.node(name))
        if fold.get_attribute("aria-expanded") == "false":
            fold.click()

    def confirm(self, button="OK"):
        self.button(button, self.dialog).click()
        expect(self.dialog).to_have_count(0)

    def review(self):
        """Opens the list of changes, and gives the action for each name."""
        self.button("Apply").click()
        expect(self.dialog).to_be_visible()
        lines = self.dialog.get_by_role("listitem").all()
        return {line.locator("strong").text_content(): line.locator(".action").text_content() for line in lines}

    def apply(self):
        changes = self.review()
        self.confirm("Apply")
        return changes

    def write(self, sql):
        self.button("Split").click()
        self.retype(self.page.get_by_role("textbox", name="SQL script"), sql)

    def open_script(self, path):
        with self.page.expect_file_chooser() as chooser:
            self.button("Open a script").click()
        chooser.value.set_files(path)

    def download(self, button):
        with self.page.expect_download() as download:
            self.button(button).click()
        return download.value.path().read_bytes().decode()

    @property
    def script(self):
        """The draft as the browser keeps it."""
        return self.page.evaluate("JSON.parse(localStorage['weir.draft']).state.text")

    def tab(self, name):
        self.page.get_by_role("tab", name=name).click()

    def rows(self, *columns):
        """Of the grid on screen."""
        read = """panel => [...panel.querySelectorAll('tr')].map(row =>
            [...row.children].map(cell => cell.firstChild?.textContent))"""
        names, *rows = self.dock.evaluate(read) or [[]]
        return [tuple(row[names.index(name)] for name in columns) for row in rows if set(columns) <= set(names)]

    def expect_rows(self, columns, rows):
        try:
            wait_until(lambda: self.rows(*columns) == rows)
        except AssertionError:
            assert self.rows(*columns) == rows, self.dock.inner_text()

    def send(self, name, sample=False, **values):
        self.select(name)
        self.tab("Send")
        for column, value in values.items():
            self.dock.get_by_label(column, exact=True).fill(str(value))
        with self.page.expect_response(
            lambda response: "INSERT" in (sql := response.request.post_data or "")[:6] or "SELECT CAST" in sql
        ):
            self.button("Add as sample" if sample else "Send", self.dock).click()
