// The lines around the graph: what was recorded, what is missing from it, and the legend.
'use strict';

/** @param {Recording} recording */
function recordingText({ title, unit, weight, samples, start_ms, duration_ns }) {
	const when = new Date(start_ms).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'long' });

	return [
		title,
		samples && countText(samples, 'sample'),
		(unit !== 'samples' || !samples) && `${weightText(weight, unit)} in total`,
		duration_ns && `recorded for ${weightText(duration_ns, 'nanoseconds')}`,
		start_ms && !title && when,
	].filter(Boolean).join(' · ');
}

/** @param {Profile} profile */
function showSummary({ recordings, compared }) {
	const sides = compared ?
		[{ label: 'Before: ', ...recordings[1] }, { label: 'After: ', ...recordings[0] }] :
		[{ label: '', ...recordings[0] }];

	document.title = `${recordings[0].event} ${compared ? 'compared' : 'flame graph'} · bpfprof`;
	byId('summary').replaceChildren(...sides.map(side => element('div', '', side.label + recordingText(side))));
	byId('notices').replaceChildren(
		...sides.flatMap(side => side.notices.map(notice => element('li', '', side.label + notice))));
}

/** @param {Palette} palette */
function showLegend(palette) {
	byId('legend').replaceChildren(...palette.legend().map(([colour, meaning]) => {
		const swatch = element('i', '');

		swatch.style.background = colour;
		return element('li', '', swatch, meaning);
	}));
}

/** @param {Profile} profile @param {ReturnType<Profile['search']> | null} found */
function showMatched(profile, found) {
	let text = found ? 'No match' : '';

	if (found?.count) {
		const share = profile.compared ? amountText(profile, found) :
			percentText(shareOf(found.weight, profile.whole.weight));

		text = `${share} matched, in ${countText(found.count, 'name')}`;
	}
	byId('matched').textContent = text;
}
