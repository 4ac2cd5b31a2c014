/* Draws a scene, for the stretch of time that is in view. */
import { byId } from "./dom.js";
import { duration } from "./format.js";
import { drawBox, FONT, fitted, freshCanvas, THEME } from "./paint.js";

const RIGHT_MARGIN = 10;
/* Wake-ups, hand-offs and messages, in the order of `enum edge_kind`. */
const ARROW_STYLES = [
	{ dash: [3, 2], width: 1 },
	{ dash: [], width: 1 },
	{ dash: [], width: 2 },
];

/** Maps between times and pixels. @param {Stretch} view */
export function scaleOf(view) {
	const width = byId("timeline").clientWidth;
	const left = Math.min(200, width / 3);
	const perNano = (width - left - RIGHT_MARGIN) / (view.end - view.start);
	return {
		left,
		right: width - RIGHT_MARGIN,
		x: (/** @type {number} */ time) => left + (time - view.start) * perNano,
		time: (/** @type {number} */ x) => view.start + (x - left) / perNano,
	};
}

/** @typedef {ReturnType<typeof scaleOf>} Scale */

/** Round times, with labels precise enough to differ. @param {Stretch} view @param {Scale} scale */
function ticksOf(view, scale) {
	const least = Math.max(scale.time(scale.left + 100) - view.start, 1);
	const power = 10 ** Math.floor(Math.log10(least));
	const step = power * ([1, 2, 5].find((multiple) => multiple * power >= least) ?? 10);
	const ticks = [];
	for (let time = Math.ceil(view.start / step) * step; time <= view.end; time += step) {
		const digits = Math.max(
			3,
			Math.floor(Math.log10(time || 1)) - Math.floor(Math.log10(step)) + 1,
		);
		ticks.push({
			x: scale.x(time),
			label: time ? duration(time, digits).replace(/\.0+ |(\.\d*[1-9])0+ /, "$1 ") : "0",
		});
	}
	return ticks;
}

/** @param {CanvasRenderingContext2D} context @param {Row} row @param {Scale} scale @param {boolean} oneProcess */
function drawRowName(context, { heading, track, top, height }, scale, oneProcess) {
	context.fillStyle = THEME.ink;
	if (heading) {
		context.font = `bold ${FONT}`;
		context.fillText(fitted(context, heading, scale.right), 0, top + height - 10);
		context.font = FONT;
		context.fillRect(0, top + height - 1, scale.right, 1);
	}
	if (!track) return;
	const process =
		oneProcess && track.name
			? ""
			: fitted(context, track.process, scale.left * (track.name ? 0.4 : 0.9));
	const indent = 4 + (process ? context.measureText(process).width + 6 : 0);
	context.fillText(fitted(context, track.name, scale.left - indent - 6), indent, top + height / 2);
	context.fillStyle = THEME.faint;
	context.fillText(process, 4, top + height / 2);
	context.fillStyle = THEME.rule;
	context.fillRect(0, top, scale.right, 0.5);
}

/** @param {Box} box @param {Row} row @param {Scale} scale */
export function areaOf(box, row, scale) {
	const x = Math.max(scale.x(box.start), scale.left);
	const height = Math.round(row.height * box.thickness);
	return {
		x,
		y: row.top + (row.height - height) / 2,
		width: Math.min(scale.x(box.end), scale.right) - x,
		height,
	};
}

/** @param {CanvasRenderingContext2D} context @param {Row} row @param {Scale} scale */
function drawBoxes(context, row, scale) {
	let painted = 0;
	for (const [i, box] of row.boxes.entries()) {
		const area = areaOf(box, row, scale);
		/* Of the many boxes that may share a pixel, one is drawn. */
		if (area.width < 0 || (area.width < 1 && area.x < painted)) continue;
		drawBox(context, box.fill, box.label, area);
		painted = area.x + Math.max(area.width, 1);
		if (box.start < box.end) continue;
		const next = Math.min(scale.x(row.boxes[i + 1]?.start ?? Infinity), scale.right);
		context.fillStyle = THEME.faint;
		context.fillText(
			fitted(context, box.label, next - area.x - 8),
			area.x + 4,
			row.top + row.height / 2,
		);
	}
}

/** Joins the steps, so that the path reads as one line. @param {CanvasRenderingContext2D} context @param {Scene} scene @param {Scale} scale */
function drawJoins(context, { path }, scale) {
	context.fillStyle = THEME.edge;
	for (let i = 1; i < path.length; i++) {
		const [from, to] = [path[i - 1].row, path[i].row];
		if (from !== to)
			context.fillRect(
				scale.x(path[i].box.start) - 0.5,
				from.top + from.height / 2,
				1,
				to.top - from.top,
			);
	}
}

/**
 * Runs along the edge of its first row, where it crosses no label, and then turns to its target.
 * @param {CanvasRenderingContext2D} context @param {Arrow} arrow @param {Scale} scale
 */
function drawArrow(context, { kind, from, to, left, arrived, strong }, scale) {
	const down = Math.sign(to.top - from.top);
	const [x0, x1] = [scale.x(left), scale.x(arrived)];
	const [y0, y1] = [from.top + from.height / 2, to.top + to.height / 2];
	const edge = y0 + (down * from.height) / 2;
	context.strokeStyle = context.fillStyle = strong ? THEME.ink : THEME.edge;
	context.lineWidth = ARROW_STYLES[kind].width;
	context.setLineDash(ARROW_STYLES[kind].dash);
	context.stroke(new Path2D(`M${x0} ${y0}V${edge}H${x1}V${y1 - 5 * down}`));
	context.fill(new Path2D(`M${x1} ${y1}l-3.5 ${-7 * down}h7z`));
}

/** Too many arrows would hide all else; zooming in brings them back. @param {Scene} scene @param {Stretch} view */
function arrowsInView({ arrows }, view) {
	const all = arrows.filter((arrow) => arrow.arrived >= view.start && arrow.left <= view.end);
	const strong = all.filter((arrow) => arrow.strong);
	return all.length <= 60 ? all : strong.length <= 200 ? strong : [];
}

/** @param {ReturnType<typeof ticksOf>} ticks */
function drawAxis(ticks) {
	const { context, width } = freshCanvas("axis", 20);
	context.fillStyle = THEME.faint;
	for (const { x, label } of ticks) {
		context.fillRect(x, 4, 1, 16);
		if (x + context.measureText(label).width + 4 < width) context.fillText(label, x + 4, 10);
	}
}

/** @param {Scene} scene @param {Stretch} view @param {{ box: Box, row: Row }} [chosen] */
export function drawScene(scene, view, chosen) {
	const { context } = freshCanvas("timeline", scene.height + 4);
	const scale = scaleOf(view);
	const ticks = ticksOf(view, scale);
	const processes = new Set(scene.rows.flatMap((row) => (row.track ? [row.track.process] : [])));
	drawAxis(ticks);
	for (const row of scene.rows) {
		context.fillStyle = row.shaded ? THEME.desk : THEME.paper;
		context.fillRect(0, row.top, scale.right, row.height);
		context.fillStyle = THEME.rule;
		if (!row.heading) for (const { x } of ticks) context.fillRect(x, row.top, 1, row.height);
		drawRowName(context, row, scale, processes.size === 1);
	}
	context.beginPath();
	context.rect(scale.left - 4, 0, scale.right - scale.left + 8, scene.height);
	context.clip();
	drawJoins(context, scene, scale);
	for (const row of scene.rows) drawBoxes(context, row, scale);
	for (const arrow of arrowsInView(scene, view)) drawArrow(context, arrow, scale);
	if (!chosen) return;
	const { x, y, width, height } = areaOf(chosen.box, chosen.row, scale);
	context.setLineDash([]);
	context.strokeStyle = THEME.ink;
	context.lineWidth = 2;
	if (width >= 0) context.strokeRect(x - 1, y - 1, width + 2, height + 2);
}
