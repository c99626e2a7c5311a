// Draws what report/evidence.py gathers. A cell is [field, number, probability, mass in pg, lopsidedness].
export class Evidence {
  static async load(data) {
    const sheet = new Image();
    await new Promise((resolve, reject) => Object.assign(sheet, { onload: resolve, onerror: reject, src: data.sheet }));
    return Object.assign(new Evidence(), data, { sheet });
  }

  // The model is never certain, and neither is its figure.
  static percent(probability) {
    return probability > 0.99 ? "over 99%" : `${Math.round(100 * probability)}%`;
  }

  // A cell and the typical healthy one, on one scale that ends at the higher peak. Returns that, in rad.
  drawPair(index, canvas, healthyCanvas) {
    const pairs = [[index, canvas], ...(this.healthy && healthyCanvas ? [[this.cells.length, healthyCanvas]] : [])];
    const levels = pairs.map(([tile, { width }]) => this.enlarged(tile, width));
    const [low, high] = this.range_rad, zero = (255 * -low) / (high - low);
    const peak = Math.max(zero + 20, ...levels.map((each) => each.reduce((a, b) => Math.max(a, b))));
    pairs.forEach(([, target], n) => {
      const image = new ImageData(target.width, target.width);
      levels[n].forEach((level, at) => {
        const colour = 3 * Math.round(255 * Math.max(0, (level - zero) / (peak - zero)));
        image.data.set([this.ramp[colour], this.ramp[colour + 1], this.ramp[colour + 2], 255], 4 * at);
      });
      target.getContext("2d").putImageData(image, 0, 0);
    });
    return ((peak - zero) * (high - low)) / 255;
  }

  // Lanczos interpolation, since a browser's own would show the pixels' corners.
  enlarged(tile, size) {
    const { side, sheet } = this, across = sheet.width / side;
    const context = new OffscreenCanvas(side, side).getContext("2d", { willReadFrequently: true });
    context.drawImage(sheet, -side * (tile % across), -side * Math.floor(tile / across));
    const grey = context.getImageData(0, 0, side, side).data.filter((_, at) => at % 4 === 0);
    const sinc = (x) => (x ? Math.sin(Math.PI * x) / (Math.PI * x) : 1);
    const weights = Array.from({ length: size }, (_, to) => {
      const row = Array.from({ length: side }, (_, from) => ((to + 0.5) * side) / size - 0.5 - from)
        .map((x) => (Math.abs(x) < 3 ? sinc(x) * sinc(x / 3) : 0));
      const total = row.reduce((a, b) => a + b);
      return row.map((weight) => weight / total);
    });
    const mix = (row, value) => row.reduce((sum, weight, from) => sum + weight * value(from), 0);
    return weights.flatMap((down) => {
      const line = Array.from({ length: side }, (_, x) => mix(down, (y) => grey[y * side + x]));
      return weights.map((along) => mix(along, (x) => line[x]));
    });
  }

  // Mass against lopsidedness, with one cell ringed. The canvas has twice the pixels of its box.
  drawPlot(index, canvas) {
    const pen = canvas.getContext("2d"), width = canvas.width / 2, height = canvas.height / 2;
    const own = this.cells[index].slice(3), all = [...this.others, ...this.flagged, own];
    const heaviest = 10 * Math.ceil(Math.max(40, ...all.map(([mass]) => mass)) / 10);
    const most = Math.ceil(10 * Math.max(0.2, ...all.map(([, lopsided]) => lopsided))) / 10;
    const x = (lopsided) => 40 + ((width - 54) * lopsided) / most;
    const y = (mass) => height - 34 - ((height - 44) * mass) / heaviest;
    pen.setTransform(2, 0, 0, 2, 0, 0);
    Object.assign(pen, { fillStyle: "#fff", font: "11px sans-serif", textAlign: "center", textBaseline: "middle" });
    pen.fillRect(0, 0, width, height);
    pen.fillStyle = "#55626d";
    for (let mass = 0; mass <= heaviest; mass += 10) pen.fillText(mass, 28, y(mass));
    for (let step = 0; step <= 10 * most; step++) pen.fillText(step / 10, x(step / 10), height - 25);
    pen.fillText("Lopsidedness", x(most / 2), height - 9);
    pen.fillRect(x(0), y(heaviest), 0.5, y(0) - y(heaviest));
    pen.fillRect(x(0), y(0), x(most) - x(0), 0.5);
    pen.save();
    pen.rotate(-Math.PI / 2);
    pen.fillText("Dry mass (pg)", -y(heaviest / 2), 9);
    pen.restore();
    for (const [points, colour, size] of [[this.others, `${this.colours.uninfected}70`, 2], [this.flagged, this.colours.infected, 3]]) {
      pen.fillStyle = colour;
      for (const [mass, lopsided] of points) pen.fillRect(x(lopsided) - size / 2, y(mass) - size / 2, size, size);
    }
    Object.assign(pen, { strokeStyle: "#17222b", lineWidth: 2 });
    pen.beginPath();
    pen.arc(x(own[1]), y(own[0]), 6, 0, 7);
    pen.stroke();
  }
}
