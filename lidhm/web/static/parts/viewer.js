// A field's picture with its cells marked, to drag, pinch and scroll; and single cells cut from it.
import { button, h, iconButton } from "./dom.js";
import { isSmear } from "./words.js";

const PHASE = { name: "Phase picture", ringUm: 9, linePx: 1.5, measured: true };
const PHOTOGRAPH = { name: "Photograph", ringUm: 6, linePx: 3, measured: false }; // its scale is only guessed
const CROP_UM = 24;
const MARKS = { null: "#ff9d4d", true: "#ff5d73", false: "#8d9cab" };

export function pictures(record) {
  const loaded = new Map();
  return (view) => {
    if (!loaded.has(view.field)) {
      const image = h("img", { src: `/api/records/${record.number}/pictures/${view.field}?analysis=${record.analysis}` });
      loaded.set(view.field, new Promise((resolve) => (image.onload = () => resolve(image))));
    }
    return loaded.get(view.field);
  };
}

// A cell's position counts from the centre of the first pixel, and a canvas counts from its corner.
const inPicture = (cell, view) => [cell.x_px - view.box[0] + 0.5, cell.y_px - view.box[1] + 0.5];

export function crop(cell, view, picture) {
  const canvas = h("canvas", { width: 160, height: 160 });
  const [side, [x, y]] = [CROP_UM / view.pixel_um, inPicture(cell, view)];
  picture.then((image) => {
    const context = Object.assign(canvas.getContext("2d"), { imageSmoothingQuality: "high" });
    context.drawImage(image, x - side / 2, y - side / 2, side, side, 0, 0, 160, 160);
    // Ticks point at the cell, since a neighbour may be in the crop too.
    context.fillStyle = MARKS[null];
    for (const along of [4, 142]) context.fillRect(along, 79, 14, 2), context.fillRect(79, along, 2, 14);
  });
  return canvas;
}

export function viewer(record, cells) {
  const sort = isSmear(record) ? PHOTOGRAPH : PHASE;
  const canvas = h("canvas", { role: "img", ariaLabel: `${sort.name}, with a ring round each flagged cell` });
  const pictureOf = pictures(record);
  const pointers = new Map();
  let [view, image, zoom, x, y] = [];

  const fitting = () => Math.min(canvas.clientWidth / view.box[2], canvas.clientHeight / view.box[3]);
  const filling = () => Math.max(canvas.clientWidth / view.box[2], canvas.clientHeight / view.box[3]);
  const within = (centre, shown, whole) => (shown >= whole ? whole / 2 : Math.min(Math.max(centre, shown / 2), whole - shown / 2));

  function draw() {
    const { clientWidth: width, clientHeight: height } = canvas;
    if (!image || !width) return;
    zoom = Math.min(Math.max(zoom ?? filling(), fitting()), 12);
    [x, y] = [within(x, width / zoom, view.box[2]), within(y, height / zoom, view.box[3])];
    Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    const context = Object.assign(canvas.getContext("2d"), { imageSmoothingQuality: "high" });
    context.scale(devicePixelRatio, devicePixelRatio);
    const [left, top] = [width / 2 - x * zoom, height / 2 - y * zoom];
    context.drawImage(image, left, top, view.box[2] * zoom, view.box[3] * zoom);
    // A few marks are made easy to find. Thousands must not hide the picture.
    const marked = cells.filter((cell) => cell.field === view.field);
    const spacing = zoom * Math.sqrt((view.box[2] * view.box[3]) / marked.length);
    const radius = Math.max(Math.min(5, spacing / 10), (sort.ringUm / view.pixel_um) * zoom);
    context.lineWidth = Math.min(sort.linePx, radius / 2);
    for (const cell of marked) {
      const [column, row] = inPicture(cell, view);
      context.strokeStyle = MARKS[cell.infected];
      context.beginPath();
      context.arc(left + column * zoom, top + row * zoom, radius, 0, 2 * Math.PI);
      context.stroke();
    }
    if (sort.measured) scaleBar(context, height, zoom / view.pixel_um);
  }

  function zoomBy(factor, [atX, atY] = [0, 0]) {
    const before = zoom;
    zoom = Math.min(Math.max(zoom * factor, fitting()), 12);
    x += atX / before - atX / zoom;
    y += atY / before - atY / zoom;
    draw();
  }

  const fromCentre = (event) => [event.offsetX - canvas.clientWidth / 2, event.offsetY - canvas.clientHeight / 2];
  canvas.onwheel = (event) => (event.preventDefault(), zoomBy(Math.exp(-event.deltaY / 400), fromCentre(event)));
  canvas.ondblclick = (event) => zoomBy(2.5, fromCentre(event));
  canvas.onpointerdown = (event) => (canvas.setPointerCapture(event.pointerId), pointers.set(event.pointerId, fromCentre(event)));
  canvas.onlostpointercapture = (event) => pointers.delete(event.pointerId);
  canvas.onpointermove = (event) => {
    const [was, now] = [pointers.get(event.pointerId), fromCentre(event)];
    if (!was) return;
    pointers.set(event.pointerId, now);
    const other = [...pointers.values()].find((point) => point !== now);
    const apart = (point) => Math.hypot(point[0] - other[0], point[1] - other[1]) || 1;
    if (other) return zoomBy(apart(now) / apart(was), other);
    [x, y] = [x - (now[0] - was[0]) / zoom, y - (now[1] - was[1]) / zoom];
    draw();
  };
  new ResizeObserver(draw).observe(canvas);

  async function open(index) {
    const opened = record.views[index % record.views.length];
    image = await pictureOf(opened);
    [view, zoom, x, y] = [opened, undefined, opened.box[2] / 2, opened.box[3] / 2];
    turn.textContent = `Field ${view.field}${counted(view) ? "" : ", not counted"}`;
    turn.onclick = () => open(index + 1);
    draw();
  }

  const counted = (view) => !record.fields_left_out.includes(view.field);
  const turn = button("", null, { kind: "slide", hidden: record.automatic.fields < 2 });
  // Most photographs of a light infection show nothing, so a smear opens on that of its likeliest cell.
  const likeliest = isSmear(record) ? record.views.findIndex((view) => view.field === cells[0]?.field) : -1;
  open(likeliest >= 0 ? likeliest : Math.max(0, record.views.findLastIndex(counted)));
  return h("div.stage.viewer", canvas, turn, h("div.tools",
    iconButton("plus", "Zoom in", () => zoomBy(2)),
    iconButton("minus", "Zoom out", () => zoomBy(0.5)),
    iconButton("fit", "Show the whole field", () => zoomBy(0)),
  ));
}

function scaleBar(context, height, pixelsPerUm) {
  const lengthUm = [2000, 1000, 500, 200, 100, 50, 20, 10].find((um) => um * pixelsPerUm < 110) ?? 5;
  const length = lengthUm * pixelsPerUm;
  context.fillStyle = "#0b1015cc";
  context.beginPath();
  context.roundRect(8, height - 34, length + 74, 26, 6);
  context.fill();
  Object.assign(context, { fillStyle: "#fff", font: "12px Inter" });
  context.fillRect(16, height - 22, length, 3);
  context.fillText(`${lengthUm} µm`, length + 24, height - 17);
}
