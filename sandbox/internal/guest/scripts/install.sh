# Installs the Debian packages "$@".
set -e
export DEBIAN_FRONTEND=noninteractive
apt+=(-o DPkg::Lock::Timeout=300 -o Dpkg::Use-Pty=0 -o Dpkg::Options::=--force-unsafe-io)
# What changes from here on goes into a copy of the workspace.
[ -e /opt/sag/installing ] || { mkdir -p /opt/sag && : >/opt/sag/installing; }
# An installation that was cut off leaves dpkg half-way.
dpkg --configure -a || true
"${apt[@]}" update
"${apt[@]}" install --no-install-recommends --no-remove -- "$@"
apt-get clean
trust
