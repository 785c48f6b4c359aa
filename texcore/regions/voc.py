"""PASCAL VOC's XML, as LabelImg, CVAT and Roboflow write it. A box's numbers are its edges."""

from xml.etree import ElementTree

from texcore.regions.canvas import Canvas
from texcore.regions.shapes import Shape, rectangle, turned
from texcore.regions.values import invalid, numbers, text_of

EDGES = ("xmin", "ymin", "xmax", "ymax")


def parse_voc(data: bytes) -> ElementTree.Element:
    try:
        root = ElementTree.fromstring(data.lstrip())
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise invalid(f"it is not valid XML ({error})") from None
    if root.tag != "annotation":
        raise invalid(f"XML is read only as PASCAL VOC, whose root is <annotation>, not <{root.tag:.40}>")
    return root


def read_voc(data: bytes, canvas: Canvas) -> list[Shape]:
    root = parse_voc(data)
    width, height = numbers((root.findtext(f"size/{side}") or 0 for side in ("width", "height")), "<size>").astype(int)
    canvas.check_size(int(width) or None, int(height) or None, "The region's VOC file is for")
    items = root.findall("object")
    canvas.check_regions(len(items))
    shapes = []
    for place, item in enumerate(items, 1):
        corners = [corner.text for corner in item.iterfind("polygon/*")]
        canvas.spend_vertices(max(4, len(corners) // 2))
        if len(corners) >= 6 and len(corners) % 2 == 0 and item.find("polygon/x1") is not None:
            polygon = [numbers(corners, "<polygon>").reshape(-1, 2)]
        else:
            box = rectangle(*numbers((item.findtext(f"bndbox/{edge}") for edge in EDGES), "each object's <bndbox>"))
            polygon = [
                *turned(box, *numbers([item.findtext(".//attribute[name='rotation']/value") or 0], "a rotation"))
            ]
        shapes.append(Shape(str(place), text_of(item.findtext("name")), [polygon]))
    return shapes
