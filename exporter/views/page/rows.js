/* Lays one request out as three views of rows: its critical path, thread states and call stacks. */
import { report } from "./dom.js";
import { counted, duration, joined, MEANINGS, percent, shortName } from "./format.js";
import { callFill, FILLS, THEME } from "./paint.js";

/* Threads past this many are left out, those with the least of the path first. */
const MOST_TRACKS = 100;
const HEIGHTS = { heading: 28, path: 24, state: 20, call: 18 };
const STATES = ["running", "runnable", "blocked", "unknown"];
/** @type {Fill} */
export const WAITING_FILL = { colour: THEME.rule, hatch: 0 };
/** @type {Fill} */
export const FOREIGN_FILL = { colour: THEME.desk, hatch: 3 };
/** @type {Fill} */
const MARK_FILL = { colour: THEME.ink, hatch: 0 };

/** @param {Track} track */
export function trackName(track) {
	return joined([track.process, track.name], " ") + (track.tid ? ` (${track.tid})` : "");
}

/** @param {number} start @param {number} length */
function timing(start, length) {
	return `${duration(length)}, from ${duration(start)}`;
}

/** Where a step was spent, in a few words. @param {Detail} detail @param {Step} step */
export function stepPlace({ strings }, [, , , , call, sampled, object]) {
	const outer = strings[sampled].startsWith(strings[call]) ? "" : strings[call];
	return joined([shortName(outer), shortName(strings[sampled]), strings[object]]);
}

/** @param {Detail} detail @param {Step} step @param {number} total @returns {Box} */
function stepBox(detail, step, total) {
	const [start, length, track, activity, , , , stack, behind] = step;
	const { name } = report.activities[activity];
	const describe = () => [
		`${name}: ${MEANINGS[name]}`,
		`${timing(start, length)}: ${percent(length / total)} of the request`,
		trackName(detail.tracks[track]),
		stepPlace(detail, step),
		behind ? "spent on another request, which this one was behind" : "",
		...detail.strings[stack]
			.split("\n")
			.slice(-12)
			.reverse()
			.map((frame) => frame && `↑ ${frame}`),
	];
	const label = joined([`${name} ${duration(length)}`, stepPlace(detail, step)]);
	return { start, end: start + length, label, fill: FILLS[activity], thickness: 0.8, describe };
}

/**
 * Only waits that held the request up get a strong colour: idle threads wait on disks and timers too.
 * @param {Detail} detail @param {number} index @returns {Box[]}
 */
function stateBoxes({ strings, tracks, steps }, index) {
	const track = tracks[index];
	const own = steps.filter((step) => step[2] === index);
	let next = 0;
	return track.states.map(([start, length, kind, activity, on]) => {
		while (next < own.length && own[next][0] + own[next][1] <= start) next++;
		let onPath = 0;
		for (let i = next; i < own.length && own[i][0] < start + length; i++) onPath += own[i][1];
		const { name } = report.activities[activity];
		const blocked = STATES[kind] === "blocked";
		const byTask = blocked && name === "peer";
		const cause = blocked ? !byTask && name : name === "throttled" && name;
		const label = joined([STATES[kind], cause, strings[on]]);
		const fill = blocked && onPath < length / 10 ? WAITING_FILL : FILLS[activity];
		const describe = () => [
			label,
			timing(start, length),
			trackName(track),
			byTask ? "until another thread woke it" : "",
		];
		return { start, end: start + length, label, fill, thickness: blocked ? 0.7 : 0.9, describe };
	});
}

/** One list of boxes for each depth, then one of marks. @param {Detail} detail @param {number} index */
function callBoxes({ strings, tracks, marks }, index) {
	const track = tracks[index];
	/** @type {Box[][]} */
	const depths = [];
	for (const [start, length, depth, word, own, attributes] of track.calls) {
		const name = strings[word];
		const describe = () => [
			name,
			timing(start, length),
			trackName(track),
			own ? "" : "not a call of this request",
			...strings[attributes].split("\n").slice(0, 16),
		];
		const label = `${shortName(name)} ${duration(length)}`;
		depths[depth] ??= [];
		depths[depth].push({
			start,
			end: start + length,
			label,
			fill: own ? callFill(name) : FOREIGN_FILL,
			thickness: 0.92,
			describe,
		});
	}
	const points = marks
		.filter((mark) => mark[1] === index)
		.map(([time, , word]) => {
			const describe = () => [strings[word], `a mark at ${duration(time)}`, trackName(track)];
			return {
				start: time,
				end: time,
				label: shortName(strings[word]),
				fill: MARK_FILL,
				thickness: 0.6,
				describe,
			};
		});
	return [
		...depths.filter(Boolean),
		...(points.length ? [points.sort((a, b) => a.start - b.start)] : []),
	];
}

/** A process's threads together, each in the order that the path reaches it. @param {Detail} detail */
function trackOrder({ steps, tracks }) {
	const spent = tracks.map(() => 0);
	for (const [, length, track] of steps) spent[track] += length + 1;
	const shown = new Set(
		[...tracks.keys()].sort((a, b) => spent[b] - spent[a]).slice(0, MOST_TRACKS),
	);
	const reached = [...new Set([...steps.map((step) => step[2]), ...tracks.keys()])].filter(
		(track) => shown.has(track),
	);
	const processes = reached.map((track) => tracks[track].process);
	return reached.sort(
		(a, b) => processes.indexOf(tracks[a].process) - processes.indexOf(tracks[b].process),
	);
}

/** @param {Scene} scene @param {Partial<Row> & { height: number }} fields */
function addRow(scene, fields) {
	const row = { top: scene.height, shaded: false, boxes: [], ...fields };
	scene.rows.push(row);
	scene.height += row.height;
	return row;
}

/**
 * Adds a view, unless it would be empty. Returns each track's first row.
 * @param {Scene} scene @param {Detail} detail @param {string} heading @param {number} height
 * @param {(track: number) => Box[][]} boxesOf
 */
function addView(scene, detail, heading, height, boxesOf) {
	/** @type {Map<number, Row>} */
	const firsts = new Map();
	let shaded = false;
	let process = null;
	for (const index of trackOrder(detail)) {
		const track = detail.tracks[index];
		for (const boxes of boxesOf(index).filter((list) => list.length)) {
			if (!firsts.size) addRow(scene, { heading, height: HEIGHTS.heading });
			if (process !== null && track.process !== process) shaded = !shaded;
			process = track.process;
			const row = addRow(scene, {
				boxes,
				height,
				shaded,
				track: firsts.has(index) ? undefined : track,
			});
			if (row.track) firsts.set(index, row);
		}
	}
	return firsts;
}

/** @param {Scene} scene @param {Edge[]} edges @param {Map<number, Row>} rows */
function addArrows(scene, edges, rows) {
	for (const [kind, source, left, target, arrived, , onPath] of edges) {
		const [from, to] = [rows.get(source), rows.get(target)];
		if (from && to && from !== to)
			scene.arrows.push({ kind, from, to, left, arrived, strong: onPath > 0 });
	}
}

/** @param {Detail} detail @param {number} total The request's duration. */
export function buildScene(detail, total) {
	/** @type {Scene} */
	const scene = { rows: [], arrows: [], path: [], height: 0, extent: Math.max(detail.extent, 1) };
	const { steps, tracks, edges } = detail;
	const boxes = steps.map((step) => stepBox(detail, step, total));
	const path = addView(
		scene,
		detail,
		"Critical path: what the request was waiting for",
		HEIGHTS.path,
		(track) => [boxes.filter((_, i) => steps[i][2] === track)],
	);
	const states = addView(scene, detail, "Thread states", HEIGHTS.state, (track) => [
		stateBoxes(detail, track),
	]);
	addView(scene, detail, "Call stacks", HEIGHTS.call, (track) => callBoxes(detail, track));
	const hiddenCalls = tracks.reduce((sum, track) => sum + track.callsLeftOut, 0);
	const hidden = joined([
		tracks.length > MOST_TRACKS && counted(tracks.length - MOST_TRACKS, "thread"),
		hiddenCalls > 0 && counted(hiddenCalls, "call"),
	]);
	if (hidden)
		addRow(scene, { heading: `Not shown, for lack of room: ${hidden}`, height: HEIGHTS.heading });
	for (const [i, box] of boxes.entries()) {
		const row = path.get(steps[i][2]);
		if (row) scene.path.push({ box, row });
	}
	addArrows(
		scene,
		edges.filter((edge) => edge[6]),
		path,
	);
	addArrows(scene, edges, states);
	return scene;
}
