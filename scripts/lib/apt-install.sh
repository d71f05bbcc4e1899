#!/bin/sh
# Install Debian packages, as root, without starting their services now or at the next boot.
# A system-wide Docker daemon would add a bridge and firewall rules to the machine.
set -eu
policy=/usr/sbin/policy-rc.d
saved=$policy.before-bashpar

engine_units() {
    for unit in containerd.service docker.service docker.socket docker-registry.service; do
        [ ! -e "/lib/systemd/system/$unit" ] || echo "$unit"
    done
}
units_before=$(engine_units)

restore() {
    rm -f $policy
    [ ! -e $saved ] || mv $saved $policy
    command -v systemctl >/dev/null || return 0
    for unit in $(engine_units); do
        case $units_before in *"$unit"*) ;; *) systemctl disable "$unit" ;; esac
    done
}

[ ! -e $policy ] || [ -e $saved ] || mv $policy $saved
trap restore EXIT
trap 'exit 130' INT TERM HUP
printf '#!/bin/sh\nexit 101\n' >$policy
chmod 755 $policy

export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
# One unreachable source fails the update, though the others may have all that is needed.
apt-get update || true
apt-get install --yes --no-install-recommends --option DPkg::Lock::Timeout=300 "$@"
