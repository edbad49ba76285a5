#!/usr/bin/env bash
# Runs inside the virtual machine: deploys as docs/deployment.md says, then checks every unit.
set -euo pipefail
[[ $(systemd-detect-virt) =~ kvm|qemu && -d /srv/take ]] || { echo "run: make test-systemd"; exit 2; }
export PATH=/opt/stirwave/bin:$PATH
trap '(($? == 0)) || { echo "failed: $BASH_COMMAND"; journalctl --no-pager -n 80 -u "stirwave*"; }' EXIT

daemon=stirwave@room collector=stirwave-collector@link1 card=stirwave-card@link1
ping=stirwave-ping@wire inject=stirwave-inject@wire

eventually() {
    local deadline=$((SECONDS + 120))
    until "$@"; do
        ((SECONDS < deadline && $(property $collector NRestarts) < 3)) || return 1
        sleep 3
    done
}
property() { systemctl show --value --property "$2" "$1"; }
logged() { journalctl --unit "$1" --output cat | grep "$2" > /dev/null; }
is_back() { [[ $(property "$1" NRestarts) == "$2" ]] && systemctl --quiet is-active "$1"; }
in_lab() { ip netns exec lab "$@"; }
router_heard() { (($(ip netns exec router cat /sys/class/net/air0/statistics/rx_packets) > $1)); }
router_answered() {
    (($(ip netns exec router nstat -asz IcmpOutEchoReps | awk '/Icmp/ { print $2 }') > 100))
}
status_shows() { in_lab stirwave status /etc/stirwave/room/site.toml --json | grep -E "$1" > /dev/null; }
feed() {
    systemd-run --quiet --unit feed -p NetworkNamespacePath=/run/netns/lab -p Restart=always \
        env PYTHONPATH=/srv /opt/stirwave/bin/python -m tests.netlink_rig /srv/take/link1.dat
}

useradd --system --user-group stirwave
stirwave units
stirwave init /etc/stirwave/room --layout single --rate-hz 500 > /dev/null
mv /etc/stirwave/room/hosts/link1 /etc/stirwave/
printf '\n[[models]]\npath = "bundled:sen-125"\n\n[recording]\nenabled = true\n' \
    >> /etc/stirwave/room/site.toml
mkdir /etc/stirwave/wire
printf '[collector]\ninterface = air0\nsender = tx1\nrate_hz = 100\n' > /etc/stirwave/wire/collector.ini
chown -R stirwave: /etc/stirwave

# There is no card. A process plays the driver in a network namespace, and no module may be loaded.
ip netns add lab
ip netns add router
in_lab ip link set lo up
printf '#!/bin/sh\necho "no card yet" >&2\nexit 1\n' > /usr/local/sbin/modprobe
chmod +x /usr/local/sbin/modprobe
for unit in $daemon $collector $card $ping $inject stirwave-card@wire; do
    mkdir "/etc/systemd/system/$unit.service.d"
    printf '[Service]\nNetworkNamespacePath=/run/netns/lab\n' > "/etc/systemd/system/$unit.service.d/lab.conf"
done
printf 'ExecStart=\nExecStart=/usr/bin/env stirwave-collector run /etc/stirwave/%%i --accept-user-space\n' \
    >> "/etc/systemd/system/$collector.service.d/lab.conf"
systemctl daemon-reload

systemctl enable --quiet --now $collector $ping $inject
eventually logged $card "no card yet"
eventually logged $collector "nothing listens"
echo "ok: $(systemctl --version | head -1) is PID 1; the host's units are ready with no card and no daemon"

systemctl enable --quiet --now $daemon
eventually logged $collector "connected to"
sleep 35
for unit in $daemon $collector $card $ping $inject; do
    is_back "$unit" 0
    status=/proc/$(property "$unit" MainPID)/status
    [[ $(stat --format %U "$status") == stirwave ]]
    echo "ok: $unit fed its watchdog in silence, as stirwave, with $(grep CapEff "$status")"
done

ip link add air0 netns lab type veth peer name air0 netns router
in_lab ip address add 192.168.77.2/24 dev air0
ip -n router address add 192.168.77.1/24 dev air0
in_lab ip link set air0 up
ip -n router link set air0 up
eventually router_answered
systemctl stop $ping
eventually router_heard $(($(ip netns exec router cat /sys/class/net/air0/statistics/rx_packets) + 200))
systemctl stop $inject
echo "ok: ping and inject send once their interface arrives"

feed
eventually status_shows '"state": ?"occupied"'
[[ -n $(find /var/lib/stirwave/room -name '*.dat' -size +0) ]]
echo "ok: events flow, and the recording is in the state directory"
systemctl reload $daemon
eventually logged $daemon "reloaded"
echo "ok: reload"

for unit in $collector $daemon; do
    kill -KILL "$(property "$unit" MainPID)"
    eventually is_back "$unit" 1
    echo "ok: $unit is back after a kill"
    kill -STOP "$(property "$unit" MainPID)"
    eventually is_back "$unit" 2
    logged "$unit" "Watchdog timeout"
    echo "ok: $unit is back after its watchdog fired"
done
eventually status_shows '"sensed": ?[1-9]'
echo "ok: records flow again"

systemctl stop feed $collector $daemon $card
for unit in $collector $daemon $card $ping $inject; do
    [[ $(property "$unit" Result) == success ]]
done
echo "all checks passed"
