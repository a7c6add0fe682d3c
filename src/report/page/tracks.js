// The two pictures of time: tracks, and a heat map. Each maps the points of its canvas to slices.
'use strict';

const TRACK_HEIGHT = 20;
const AXIS_HEIGHT = 18;
const MOST_TRACKS = 200;
const HEAT_HEIGHT = 120;
const MOST_HEAT_ROWS = 50;
const HEAT_COLUMN_SECONDS = [1, 10, 60, 600, 3600, 86400];

/** @typedef {{running: string, waiting: string, empty: string, text: string, quiet: string, accent: string, chosen: string}} TimeColours */

/** Weight over time, in equal bins. An addition takes the same time however many bins it covers. */
class Bins {
	/** @param {number} count @param {number} first slice @param {number} width in slices */
	constructor(count, first, width) {
		this.count = count;
		this.first = first;
		this.width = width;
		this.values = new Float64Array(count + 2);
	}

	/** @param {number} at in slices @param {number} rate of weight in a bin from there on */
	change(at, rate) {
		const position = Math.min(Math.max((at - this.first) / this.width, 0), this.count), bin = Math.floor(position);

		this.values[bin] += rate * (bin + 1 - position);
		this.values[bin + 1] += rate * (position - bin);
	}

	/** @param {number} first @param {number} length @param {number} weight */
	add(first, length, weight) {
		this.change(first, weight * this.width / length);
		this.change(first + length, -weight * this.width / length);
	}

	finish() {
		let sum = 0;

		// Rounding leaves crumbs where the sum should return to nothing.
		return this.values.slice(0, this.count).map(change => (sum += change) > 1e-3 ? sum : 0);
	}
}

/** @param {number} seconds */
function secondsText(seconds) {
	return `${Number(seconds.toFixed(6))} s`;
}

/** The least of 1, 2, 5, 10, 20... that is no smaller. @param {number} least */
function roundStep(least) {
	const power = 10 ** Math.floor(Math.log10(least));

	return power * ([1, 2, 5].find(factor => factor * power >= least) ?? 10);
}

class Tracks {
	/** @param {Parts} parts which have time @param {'tid' | 'pid'} key @param {number} width */
	constructor(parts, key, width) {
		const time = /** @type {TimeData} */ (parts.time);
		const count = Math.max(Math.min(time.end - time.first, Math.floor(width)), 1);
		const binSlices = (time.end - time.first) / count;
		const { tracks, ofSet } = Tracks.list(parts, key);
		const bins = tracks.map(() => [0, 1].map(() => new Bins(count, time.first, binSlices)));

		for (let at = 0; at < time.slices.length; at += PART_WORDS) {
			const sum = PART_WORDS * time.slices[at];

			for (const track of [0, ofSet[parts.sums[sum + 1]]])
				bins[track]?.[parts.sums[sum + 2]].add(time.slices[at + 1], time.slices[at + 2], time.slices[at + 3]);
		}
		this.time = time;
		this.left = Math.min(170, Math.round(width / 3));
		this.width = width - this.left;
		this.height = AXIS_HEIGHT + TRACK_HEIGHT * tracks.length;
		this.tracks = tracks.map((track, i) => ({ ...track, running: bins[i][0].finish(), waiting: bins[i][1].finish(), full: 0 }));
		this.isTime = parts.tree.recordings[0].unit === 'nanoseconds';
		this.binNs = binSlices * time.quantum_ns;
		this.scale(key);
	}

	/** All samples, then the busiest tasks. @param {Parts} parts @param {'tid' | 'pid'} key */
	static list({ sets, sums }, key) {
		/** @type {Map<string, {label: string, name: string, named: number, weights: number[]}>} */
		const tasks = new Map();
		const labelOf = (/** @type {Map<string, string>} */ set) => `${key}=${set.get(key) ?? NO_VALUE}`;

		for (let at = 0; at < sums.length; at += PART_WORDS) {
			const set = sets[sums[at + 1]], label = labelOf(set);
			const task = tasks.get(label) ?? { label, name: '', named: -1, weights: [0, 0] };
			// A process is named after its main thread, and a thread after its heaviest stack.
			const claim = set.get('tid') === set.get(key) ? sums[at + 3] : 0;

			if (claim > task.named)
				Object.assign(task, { named: claim, name: `${set.get(key) ?? ''} ${set.get('comm') ?? NO_VALUE}` });
			task.weights[sums[at + 2]] += sums[at + 3];
			tasks.set(label, task);
		}

		const shown = [...tasks.values()]
			.sort((a, b) => b.weights[0] - a.weights[0] || b.weights[1] - a.weights[1]).slice(0, MOST_TRACKS);
		const places = new Map(shown.map(({ label }, i) => [label, i + 1]));
		const name = tasks.size > shown.length ? `All (${shown.length} of ${tasks.size} below)` : 'All';

		return { tracks: [{ label: '', name }, ...shown], ofSet: sets.map(set => places.get(labelOf(set)) ?? -1) };
	}

	/** A thread's full height is one CPU. Other tracks share a scale. @param {'tid' | 'pid'} key */
	scale(key) {
		const peak = (/** @type {Float64Array} */ values) => values.reduce((a, b) => Math.max(a, b), 0);
		const peaks = this.tracks.map(({ running, waiting }) => peak(running) || (this.isTime ? 0 : peak(waiting)));
		const least = this.isTime ? this.binNs : 1;

		this.tracks.forEach((track, i) => {
			track.full = i && this.isTime && key === 'tid' ? least : Math.max(least, ...i ? peaks.slice(1) : [peaks[0]]);
		});
	}

	/** @param {number} slice */
	xOf(slice) {
		return this.left + this.width * (slice - this.time.first) / (this.time.end - this.time.first);
	}

	/** @param {number} x @returns {Span} */
	spanAt(x) {
		const { first, end } = this.time;
		const slice = Math.min(Math.max(first + Math.floor((x - this.left) / this.width * (end - first)), first), end - 1);

		return [slice, slice + 1];
	}

	/** @param {number} y */
	trackAt(y) {
		return this.tracks[Math.floor((y - AXIS_HEIGHT) / TRACK_HEIGHT)];
	}

	/** @param {number} x @param {number} y */
	describe(x, y) {
		const track = this.trackAt(y), bin = Math.floor((x - this.left) / this.width * (track?.running.length ?? 0));
		const when = secondsText(this.spanAt(x)[0] * this.time.quantum_ns / 1e9);

		if (x < this.left || !track)
			return track?.name ?? when;
		return `${when} · ${track.name}` + (this.isTime && bin < track.running.length ?
			` · ${(track.running[bin] / this.binNs).toFixed(2)} running, ${(track.waiting[bin] / this.binNs).toFixed(2)} waiting` : '');
	}

	/** @param {CanvasRenderingContext2D} pen @param {TimeColours} colours @param {Span | null} span @param {string} label */
	draw(pen, colours, span, label) {
		const perSecond = 1e9 / this.time.quantum_ns, { first, end } = this.time;
		const step = roundStep((end - first) / perSecond * 80 / this.width);

		pen.fillStyle = colours.quiet;
		for (let tick = Math.ceil(first / perSecond / step); tick * step * perSecond < end; tick++) {
			pen.fillRect(this.xOf(tick * step * perSecond), 4, 1, AXIS_HEIGHT - 5);
			pen.fillText(secondsText(tick * step), this.xOf(tick * step * perSecond) + 4, AXIS_HEIGHT / 2);
		}
		this.tracks.forEach((track, i) => {
			const top = AXIS_HEIGHT + i * TRACK_HEIGHT;

			pen.fillStyle = colours.chosen;
			if (label && track.label === label)
				pen.fillRect(0, top, this.left - 4, TRACK_HEIGHT - 2);
			pen.fillStyle = colours.text;
			pen.fillText(clippedText(pen, track.name, this.left - 12), 4, top + TRACK_HEIGHT / 2);
			this.drawTrack(pen, colours, track, top);
		});
		if (span) {
			const from = this.xOf(span[0]), width = Math.max(this.xOf(span[1]) - from, 1);

			pen.fillStyle = pen.strokeStyle = colours.accent;
			pen.strokeRect(from, 0.5, width, this.height - 1);
			pen.globalAlpha = 0.15;
			pen.fillRect(from, 0, width, this.height);
		}
	}

	/**
	 * Waiting is drawn above running, as far as there is room.
	 * @param {CanvasRenderingContext2D} pen @param {TimeColours} colours @param {Tracks['tracks'][0]} track @param {number} top
	 */
	drawTrack(pen, colours, { running, waiting, full }, top) {
		const height = TRACK_HEIGHT - 2, step = this.width / running.length;
		const bars = (/** @type {string} */ colour, /** @type {(bin: number) => number} */ weightIn) => {
			pen.fillStyle = colour;
			running.forEach((_, bin) => {
				const bar = Math.ceil(height * Math.min(weightIn(bin) / full, 1)), x = Math.floor(bin * step);

				if (bar)
					pen.fillRect(this.left + x, top + height - bar, Math.max(Math.floor((bin + 1) * step) - x, 1), bar);
			});
		};

		pen.fillStyle = colours.empty;
		pen.fillRect(this.left, top, this.width, height);
		bars(colours.waiting, bin => running[bin] + waiting[bin]);
		bars(colours.running, bin => running[bin]);
	}
}

/** A column is a second, or more in a long profile, and runs upwards. Periodic work forms lines. */
class HeatMap {
	/** @param {Parts} parts which have time @param {string} label @param {number} width */
	constructor(parts, label, width) {
		const time = /** @type {TimeData} */ (parts.time), perSecond = 1e9 / time.quantum_ns;
		const passes = parts.readLabel(label);

		this.time = time;
		this.left = 60;
		this.height = AXIS_HEIGHT + HEAT_HEIGHT;
		this.seconds = HEAT_COLUMN_SECONDS.find(seconds => seconds * perSecond >= 4 &&
			(time.end - time.first) / perSecond / seconds < (width - this.left) / 3) ?? roundStep(time.end / perSecond / 50);

		const columnSlices = this.seconds * perSecond;

		this.rows = Math.max(Math.min(Math.floor(columnSlices), MOST_HEAT_ROWS), 1);
		this.cellSlices = columnSlices / this.rows;
		this.first = Math.floor(time.first / columnSlices) * columnSlices;
		this.columns = Math.max(Math.ceil((time.end - this.first) / columnSlices), 1);
		this.columnWidth = Math.min((width - this.left) / this.columns, 60);

		const bins = [0, 1].map(() => new Bins(this.rows * this.columns, this.first, this.cellSlices));

		for (let at = 0; at < time.slices.length; at += PART_WORDS) {
			const sum = PART_WORDS * time.slices[at];

			if (!passes || passes[parts.sums[sum + 1]])
				bins[parts.sums[sum + 2]].add(time.slices[at + 1], time.slices[at + 2], time.slices[at + 3]);
		}

		// Running and waiting add up to the same at all times, so waits show only where they are all.
		const [running, waiting] = bins.map(kind => kind.finish());

		this.cells = running.some(Boolean) ? running : waiting;
		this.unit = parts.tree.recordings[0].unit;
	}

	/** @param {number} x @param {number} y */
	cellAt(x, y) {
		const within = (/** @type {number} */ position, /** @type {number} */ count) =>
			Math.min(Math.max(Math.floor(position), 0), count - 1);

		return this.rows * within((x - this.left) / this.columnWidth, this.columns) +
			within((this.height - y) / HEAT_HEIGHT * this.rows, this.rows);
	}

	/** @param {number} cell @returns {Span} */
	spanOf(cell) {
		return [Math.round(this.first + cell * this.cellSlices), Math.round(this.first + (cell + 1) * this.cellSlices)];
	}

	/** @param {number} x @param {number} y */
	spanAt(x, y) {
		return this.spanOf(this.cellAt(x, y));
	}

	/** @param {number} x @param {number} y */
	describe(x, y) {
		return `${secondsText(this.spanAt(x, y)[0] * this.time.quantum_ns / 1e9)} · ` +
			weightText(Math.round(this.cells[this.cellAt(x, y)]), this.unit);
	}

	/** @param {CanvasRenderingContext2D} pen @param {TimeColours} colours @param {Span | null} span */
	draw(pen, colours, span) {
		const peak = this.cells.reduce((a, b) => Math.max(a, b), 1), every = roundStep(Math.max(56 / this.columnWidth, 1));
		const rowHeight = HEAT_HEIGHT / this.rows, gap = Number(this.columnWidth > 5);

		pen.fillStyle = colours.quiet;
		for (let column = 0; column < this.columns; column += every)
			pen.fillText(secondsText(this.first * this.time.quantum_ns / 1e9 + column * this.seconds),
				this.left + column * this.columnWidth, AXIS_HEIGHT / 2);
		for (const share of [0, 0.5, 1])
			pen.fillText(`+${secondsText(share * this.seconds)}`, 4, this.height - 6 - share * (HEAT_HEIGHT - 12));
		this.cells.forEach((weight, cell) => {
			const [from, to] = this.spanOf(cell), row = cell % this.rows;
			const isChosen = span && from < span[1] && to > span[0];
			const top = Math.round(this.height - (row + 1) * rowHeight);
			const fill = (/** @type {string} */ colour, /** @type {number} */ alpha) => {
				pen.fillStyle = colour;
				pen.globalAlpha = alpha;
				pen.fillRect(this.left + Math.floor(cell / this.rows) * this.columnWidth, top, this.columnWidth - gap,
					Math.round(this.height - row * rowHeight) - top);
			};

			if (from >= this.time.end || to <= this.time.first)
				return;
			fill(isChosen ? colours.chosen : colours.empty, 1);
			fill(isChosen ? colours.accent : colours.running, weight / peak);
		});
	}
}
