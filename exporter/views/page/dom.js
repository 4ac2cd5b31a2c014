/* The page's elements and data. Text only ever enters the page as text nodes, made here. */
import { printable } from "./format.js";

/** @param {string} id */
export function byId(id) {
	const found = document.getElementById(id);
	if (!found) throw new Error(`the page has no #${id}`);
	return found;
}

/** @type {RunReport} */
export const report = JSON.parse(byId("report").textContent ?? "");

/** @param {Listed} request @returns {Promise<Detail>} */
export function detailOf(request) {
	const packed = atob(byId(`detail-${request.trace_id}`).textContent ?? "");
	const bytes = new Blob([Uint8Array.from(packed, (character) => character.charCodeAt(0))]);
	return new Response(bytes.stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

/** @param {Element} parent @param {(Node | string)[]} children */
export function setChildren(parent, ...children) {
	parent.replaceChildren(
		...children.map((child) => (typeof child === "string" ? printable(child) : child)),
	);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {string} className @param {(Node | string)[]} children
 */
export function element(tag, className = "", ...children) {
	const made = document.createElement(tag);
	if (className) made.className = className;
	setChildren(made, ...children);
	return made;
}

/** @param {(Node | string)[]} cells */
export function tableRow(...cells) {
	return element("tr", "", ...cells.map((cell) => element("td", "", cell)));
}

/** Text that is cut to its cell, and whole under the pointer. @param {string} text */
export function clipped(text) {
	const span = element("span", "", text);
	span.title = printable(text);
	return span;
}

/** Shows details beside the pointer; or hides them. @param {MouseEvent} event @param {string[]} [lines] */
export function showTip(event, lines) {
	const tip = byId("tip");
	tip.hidden = !lines;
	if (!lines) return;
	setChildren(tip, ...lines.filter(Boolean).map((line) => element("div", "", line)));
	const below = event.clientY + 16 + tip.offsetHeight < innerHeight;
	tip.style.left = `${Math.max(4, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 20))}px`;
	tip.style.top = `${below ? event.clientY + 16 : Math.max(4, event.clientY - tip.offsetHeight - 10)}px`;
}

/** @param {HTMLElement} target @param {(event: MouseEvent) => string[] | undefined} describe */
export function addTip(target, describe) {
	target.addEventListener("mousemove", (event) => showTip(event, describe(event)));
	target.addEventListener("mouseleave", (event) => showTip(event));
}

/** Calls `draw` once the element has a width, and whenever that changes. @param {Element} target @param {() => void} draw */
export function onWidth(target, draw) {
	let width = 0;
	new ResizeObserver(() => {
		if (target.clientWidth === width) return;
		width = target.clientWidth;
		if (width) requestAnimationFrame(draw);
	}).observe(target);
}
