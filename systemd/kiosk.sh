#!/bin/sh
# Fill the screen with lidhm, once it answers. lidhm-kiosk.service starts this again if it ends.
set -eu

url="http://127.0.0.1:8080/?kiosk" # a laptop's SSH tunnel is loopback too, so the address cannot tell
browser=$(command -v chromium || command -v chromium-browser)

until curl --silent --noproxy '*' --max-time 5 --output /dev/null "$url"; do
    sleep 1
done

# Incognito: no "restore pages" bubble after a power cut, and no sample IDs in a browser history.
exec cage -s -- "$browser" --kiosk --noerrdialogs --incognito --no-first-run --ozone-platform=wayland \
    --password-store=basic --disable-background-networking --overscroll-history-navigation=0 "$url"
