"""An agent's prompts, and its person's rules."""

from intentd.protocol.rules import Rule


class Desk:
    """`ann` is an agent of the owner's, in the project `shop`."""

    def __init__(self, story, folder):
        self.story, self.folder, self.owner = story, folder, story.owner
        self.ann = story.join("ann", project="shop", client="claude-code")

    def rule(self, effect, text=None, seconds=None, everywhere=False, by=None, **fields):
        reach = {"project": None if everywhere else "shop", "everywhere": everywhere}
        rule = Rule(effect=effect, **fields)
        return (by or self.owner).add_rule(rule, text=text, seconds=seconds, **reach)

    def prompt(self, tool, given, by=None, **options):
        asked = (by or self.ann).request_permission(
            "A title", tool=tool, input=given, folder=str(self.folder), **options
        )
        return self.story.approval(asked.approval_id)

    def run(self, line, by=None, **extra):
        return self.prompt("Bash", {"command": line, "description": "Do it", **extra}, by)

    def edit(self, path, by=None):
        return self.prompt("Edit", {"file_path": str(path), "new_string": "x"}, by)
