#!/usr/bin/env bash
# Installs the wheel into a bare Debian, boots that in qemu with no network, and runs guest.sh there.
# The one argument is a work folder. The bare system in it is kept for the next run.
set -euo pipefail
cd "$(dirname "$0")/../.."
work=$(realpath -m "$1")
base=$work/forky  # the first Debian with Python 3.14
root=$work/root

if [[ ! -e $base.done ]]; then
    rm -rf "$base"
    mkdir -p "$base"
    # In a mount namespace of its own, so that no mount outlives an interrupted run.
    unshare --mount debootstrap --variant=minbase \
        --include=systemd-sysv,udev,linux-image-cloud-amd64,python3-venv,iproute2 \
        forky "$base" "" sid  # the default mirror, and a script that an older debootstrap has too
    touch "$base.done"
fi

rm -rf "$root" "$work/disk.img"
cp -a "$base" "$root"
.venv/bin/python -m build --no-isolation --wheel --outdir "$root/srv/wheels" .
.venv/bin/pip download --quiet --only-binary=:all: \
    --dest "$root/srv/wheels" "$root"/srv/wheels/stirwave-*.whl
inside() { env -i PATH=/usr/sbin:/usr/bin chroot "$root" "$@"; }
inside python3 -m venv /opt/stirwave
inside /opt/stirwave/bin/pip install --quiet --no-index --find-links /srv/wheels stirwave
.venv/bin/stirwave simulate "$root/srv/take" --layout single --rate 500 --seconds 120
install -D --target-directory "$root/srv/tests" tests/netlink_rig.py tests/waiting.py tests/systemd/guest.sh
cat > "$root/etc/systemd/system/check.service" <<'UNIT'
[Unit]
SuccessAction=poweroff-force
FailureAction=poweroff-force

[Service]
Type=oneshot
ExecStart=/srv/tests/guest.sh
StandardOutput=file:/dev/ttyS0
UNIT
mkfs.ext4 -q -d "$root" "$work/disk.img" 3G
rm -rf "$root"

# Emulated, and timed by its instructions, so that a busy machine cannot set off the watchdogs.
timeout 3600 qemu-system-x86_64 -accel tcg -icount shift=0 -cpu Nehalem -m 1024 -nic none \
    -display none -monitor none -serial stdio -no-reboot \
    -kernel "$base/vmlinuz" -initrd "$base/initrd.img" -drive "file=$work/disk.img,format=raw,if=virtio" \
    -append "root=/dev/vda rw console=ttyS0 quiet panic=-1 systemd.unit=check.service" \
    < /dev/null | tee "$work/console.log"
rm "$work/disk.img"
grep -q '^all checks passed' "$work/console.log"
