#!/usr/bin/env bash
# Runs as root in the machine that scripts/test-vm boots.
set -euo pipefail
export HOME=/root

admin() { runuser -u fairshare -- fairshare "$@"; }
ana() { runuser -u ana -- env -C /home/ana HOME=/home/ana fairshare "$@"; }
eventually() {
  for _ in {1..120}; do
    ! "$@" >/dev/null 2>&1 || return 0
    sleep 1
  done
  "$@"
}
check() { echo "== $*"; }
fails_with() {
  local output
  ! output=$("${@:2}" 2>&1) && echo "$output" && grep -q -- "$1" <<<"$output"
}
trap 'echo "The check on line $LINENO failed."; journalctl -n 30 --no-pager -u "fairshare*"' ERR

check the units start
systemctl start fairshare dbus systemd-logind
eventually admin queues
admin token create vm --role node 2>&1 | grep -o 'FAIRSHARE_JOIN=[^ ]*' |
  install -m 600 /dev/stdin /etc/fairshare/agent.env
echo 'OPTIONS="--resources cpu=4,memory=1Gi"' >/etc/default/fairshare-agent
systemctl start fairshare-agent
useradd --create-home ana
admin token create ana | runuser -l ana -c 'umask 077; mkdir -p .config/fairshare; cat >.config/fairshare/token'
[[ $(ana run -r cpu=1,memory=64Mi -- id -un) == ana ]]

check a job runs on through an upgrade, and keeps its result
ana submit --name long -r cpu=1,memory=64Mi -- sh -c 'echo $$ >>starts; until [ -e go ]; do sleep 1; done; echo whole'
eventually test -s /home/ana/starts
agent=$(systemctl show --value -p MainPID fairshare-agent)
dpkg --force-confold --install /srv/new.deb
[[ $(systemctl show --value -p MainPID fairshare-agent) != "$agent" ]]
touch /home/ana/go
eventually admin queues
ana wait long
[[ $(ana logs long) == whole && $(wc -l </home/ana/starts) == 1 ]]

check the limits are set, also where none was asked for, and last through a restart
# shellcheck disable=SC2016 # The job expands it.
limits='cd /sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup); echo $(cat memory.max cpu.max)'
[[ $(ana run -r cpu=0.5,memory=100Mi -- sh -c "$limits") == '104857600 50000 100000' ]]
[[ $(ana run -- sh -c "$limits") == '268435456 100000 100000' ]]
ana submit --name across -r cpu=1,memory=64Mi -- sh -c "touch began; until [ -e again ]; do sleep 1; done; $limits"
eventually test -e /home/ana/began
systemctl restart fairshare-agent
systemctl daemon-reload
touch /home/ana/again
ana wait across
[[ $(ana logs across) == '67108864 100000 100000' ]]

check a job that takes too much memory dies alone, and is told why
ana submit --name bystander -r cpu=1,memory=64Mi -- sh -c 'until [ -e after ]; do sleep 1; done'
fails_with 'memory' ana run -r cpu=1,memory=64Mi -- tail /dev/zero
touch /home/ana/after
ana wait bystander
[[ -z $(ana logs bystander 2>&1) ]]

check a busy job is held to its CPU
# shellcheck disable=SC2016
seconds=$(ana run -r cpu=0.2,memory=64Mi -- bash -c 'TIMEFORMAT="%U %S"; time timeout 10 sh -c "while :; do :; done"; true' 2>&1)
echo "$seconds" | awk '{ print; exit !($1 + $2 > 1 && $1 + $2 < 3) }'

check logging out leaves the shared memory of a job
[[ $(busctl get-property org.freedesktop.login1 /org/freedesktop/login1 org.freedesktop.login1.Manager RemoveIPC) == 'b false' ]]

check an agent that is not root sets limits in a unit that delegates
systemctl stop fairshare-agent
systemd-run --unit own-agent --uid ana -p Delegate=yes -p EnvironmentFile=/etc/fairshare/agent.env \
  fairshare agent --data-dir /home/ana/agent --resources cpu=2,memory=512Mi
[[ $(ana run -r cpu=0.5,memory=100Mi -- sh -c "$limits") == '104857600 50000 100000' ]]

echo 'All checks have passed.'
