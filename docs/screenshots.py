"""Take the pictures of the app for its guide and the README: `python docs/screenshots.py`. It needs Chromium."""

import io
import re
import sys
import tempfile
from pathlib import Path

from PIL import Image

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from app_browser import Person, Server, chromium
from app_samples import wage_earners

IMAGES = Path(__file__).parent / "images"
COLOURS = 256


def save(person: Person, name: str, height: int = 720) -> None:
    person.page.mouse.move(0, 0)
    person.page.evaluate("document.activeElement.blur()")
    picture = Image.open(io.BytesIO(person.page.screenshot(clip={"x": 0, "y": 0, "width": 1280, "height": height})))
    picture.convert("RGB").quantize(COLOURS).save(IMAGES / f"{name}.png", optimize=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as home, Server(home) as server, chromium() as browser:
        person = Person(browser)
        person.visit(server.address)
        person.press(re.compile("^anes96"))
        person.model("party", "age", "income")
        save(person, "app-table")
        person.tick("education")
        person.press("Predict")
        save(person, "app-person", 560)
        person.press("Data", "education")
        save(person, "app-data", 520)

        wage_earners().to_csv(path := Path(home, "wages.csv"), index=False)
        person.unfold("File")
        person.press("Open other data…")
        person.upload(path)
        person.model("level", "education", "sex")
        person.switch_to("Multinomial logit")
        save(person, "app-problem")


if __name__ == "__main__":
    main()
