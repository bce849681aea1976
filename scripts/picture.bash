# Sourced by the scripts that make the manual's pictures. It reads their arguments, [dark|light]
# [COLUMNSxROWS] [KEY...], and leaves them in an empty project that has a daemon of its own.
set -euo pipefail
cd "$(dirname "$0")/.."

case ${1:-dark} in
dark) foreground='#e6edf3' background='#14181f' ;;
light) foreground='#1f2328' background='#ffffff' ;;
*) echo "$0: the first argument is dark or light" >&2; exit 2 ;;
esac
size=${2:-$default_size}
keys=("${@:3}")
((${#keys[@]})) || keys=("${default_keys[@]}")

top=$(mktemp -d)
go build -o "$top/screenshot" ./scripts/screenshot
export PATH=$PWD/bin:$PATH HOME=$top/home XDG_STATE_HOME=$top/state XDG_RUNTIME_DIR=$top/run GIT_CONFIG_GLOBAL=/dev/null LC_ALL=C.UTF-8
unset XDG_CONFIG_HOME
mkdir -m 700 "$top/run" "$top/home" "$top/fetch"
cd "$top/fetch"
terminal() { tmux -S "$top/terminal" -f /dev/null "$@"; }
camera() { tmux -S "$top/camera" -f /dev/null "$@"; }
trap 'camera kill-server || true; terminal kill-server || true; stagefs daemon stop --force >/dev/null; wait; cd /; rm -rf --one-file-system "$top"' EXIT

# settle waits until the screen has a text, and has shown the same for half a second.
settle() {
	local before=unseen now=
	until [[ $now == *"$1"* && $now == "$before" ]]; do
		before=$now
		sleep 0.5
		now=$(camera capture-pane -p)
	done
}

# photograph COMMAND TEXT runs the command, presses the keys once it shows the text, and prints the screen as SVG.
photograph() {
	# tmux tells a program its background only if it has been given one.
	terminal start-server \; set -g window-style "fg=$foreground,bg=$background" \; set -g status off \; set -s terminal-features '*:RGB' \; \
		new-session -d -x "${size%x*}" -y "${size#*x}" "TERM=xterm-256color COLORTERM=truecolor TMUX= $1"
	# A capture leaves out the colour of cells that were erased, so a second tmux has them written out.
	camera new-session -d -x "${size%x*}" -y "${size#*x}" "TERM=screen-256color TMUX= tmux -S '$top/terminal' attach"
	settle "$2"
	for key in "${keys[@]}"; do
		terminal send-keys "$key"
		settle ""
	done
	camera capture-pane -e -N -p | "$top/screenshot" -foreground "$foreground" -background "$background"
}
