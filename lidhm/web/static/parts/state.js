// What every part may read: the instrument's latest status, and which screen this is.

export const status = {};

// kiosk.sh says so in the address. A laptop's SSH tunnel is loopback too.
export const KIOSK = new URLSearchParams(location.search).has("kiosk");
const LOOPBACK = ["127.0.0.1", "localhost", "[::1]"].includes(location.hostname);

// The screen that the physical button works with: the kiosk, or a local browser where there is none.
export const ownScreen = () => KIOSK || (LOOPBACK && !status.kiosk);
