// Keeps the timeline's activity in step with the user's choice and with the daemon's windows.
import { NO_ACTIVITY } from './activity.js';
import { Question, spanArgument } from './daemon.js';
import { HOUR, MINUTE, SECOND } from './spans.js';

/**
 * @typedef {import('./spans.js').Span} Span
 * @typedef {import('./address.js').Choice} Choice
 */

/** Only about so often does a new window show. */
const REFRESHES_PER_VIEW = 400;

export class Feed {
	/** @param {() => void} onChange */
	constructor(onChange) {
		this.activity = NO_ACTIVITY;
		/** @type {Span} */
		this.view = [0, 1];
		this.fault = '';
		this.hasAnswered = false;
		/** @type {Pick<Choice, 'view' | 'last'>} */
		this.wanted = { view: null, last: '' };
		this.askedAt = 0;
		this.version = '';
		/** The daemon's choice of a key, which must not change from one answer to the next. */
		this.usualGroup = '';
		this.question = new Question('timeline', async ({ body }, signal) => {
			const activity = JSON.parse(await body.text());

			if (signal.aborted)
				return;
			this.take(activity, '');
			onChange();
		}, refusal => {
			// The bars that it had are still true.
			if (refusal.mayPass)
				return;
			this.take(NO_ACTIVITY, refusal.message);
			onChange();
		});
	}

	/** @param {import('./activity.js').Activity} activity @param {string} fault */
	take(activity, fault) {
		const { view, last } = this.wanted, { now, held, group } = activity;

		this.activity = activity;
		this.fault = fault;
		this.hasAnswered = true;
		this.view = view ?? (last ? [now - Number(last), now] : held ?? [now - MINUTE, now]);
		if (!this.question.query?.group)
			this.usualGroup = group ?? '';
	}

	/** @param {Choice} choice */
	follow({ view, last, event, group, label }) {
		const query = { span: view ? spanArgument(view) : last ? `${last}ms..` : '..', event, group, label };

		this.wanted = { view, last };
		if (this.question.differsFrom({ ...query, group: group || this.usualGroup }) && this.question.differsFrom(query))
			this.ask(query);
	}

	/** @param {import('./daemon.js').Query} query */
	ask(query) {
		this.askedAt = Date.now();
		this.question.ask({ ...query, group: query.group || this.usualGroup });
	}

	/** @param {import('./status.js').Status} status */
	refresh({ started, stored }) {
		const { query, isOpen } = this.question, version = `${started} ${stored}`;
		const pause = Math.min(Math.max((this.view[1] - this.view[0]) / REFRESHES_PER_VIEW, SECOND), MINUTE);
		const isStale = version !== this.version && Date.now() - this.askedAt >= pause;

		if (query && !isOpen && (isStale || this.activity.unread.length)) {
			this.version = version;
			this.ask(query);
		}
	}

	/** All that is in view. A long one starts where a digest does, which is far quicker. @returns {Span | null} */
	whole() {
		const { view: [start, end], activity: { held } } = this;
		const grain = end - start >= 12 * HOUR ? 10 * MINUTE : 1;

		return held && start < held[1] && end > held[0]
			? [Math.max(Math.floor(start / grain) * grain, held[0]), Math.min(end, held[1])] : null;
	}
}
