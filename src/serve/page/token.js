// The daemon's token, and the form that asks for it. It lasts as long as the tab, and never enters a cookie.
import { byId } from './dom.js';

const LONGEST = 1024;

/** @returns {Record<string, string>} */
export function tokenHeaders() {
	const token = sessionStorage.getItem('token');

	return token ? { Authorization: `Bearer ${token}` } : {};
}

/** @param {string} token @returns {string} why it cannot be one, or "" once it is kept */
function keep(token) {
	if (token.length > LONGEST)
		return `That is not its token: one has at most ${LONGEST} characters.`;
	if (!/^[!-~]+$/.test(token))
		return 'That is not its token: one is a single word of ASCII.';
	sessionStorage.setItem('token', token);
	return '';
}

/**
 * A browser sends the password of http://any:TOKEN@HOST/ only to a server that would make it ask
 * everybody else for a user's name. So the page takes it, and opens itself again without it.
 * @returns {boolean} whether the page is leaving
 */
export function takeTokenFromAddress() {
	const { username, password } = new URL(document.baseURI);

	if (!username && !password)
		return false;
	keep(password.replace(/%([\da-f]{2})/gi, (_, digits) => String.fromCharCode(parseInt(digits, 16))));

	const address = new URL(location.href);

	address.username = address.password = '';
	// Else a browser may take it for a move within this page.
	address.search += address.search ? '&' : '?';
	location.replace(address);
	return true;
}

/** @param {boolean} isNeeded */
export function showLogin(isNeeded) {
	const appears = isNeeded && byId('login').hidden;

	byId('login').hidden = !isNeeded;
	byId('history').hidden = isNeeded;
	if (isNeeded && sessionStorage.getItem('token')) {
		byId('login-fault').textContent = 'That is not its token.';
		sessionStorage.removeItem('token');
	}
	if (appears)
		byId('token').focus();
}

/** @param {() => void} tryAgain */
export function onLogin(tryAgain) {
	const field = /** @type {HTMLInputElement} */ (byId('token'));

	byId('login').onsubmit = event => {
		const fault = keep(field.value.trim());

		event.preventDefault();
		field.value = '';
		byId('login-fault').textContent = fault;
		if (!fault)
			tryAgain();
	};
}
