# Turns a container that has the packages into SAG's base image. Standard input is micromamba.
set -e
mkdir -p /opt/sag/bin
cat >/opt/sag/bin/micromamba
chmod 755 /opt/sag/bin/micromamba
/opt/sag/bin/micromamba --version

# Ubuntu's image gives this id to a user of its own.
sed -i '/^[^:]*:[^:]*:1000:/d' /etc/passwd /etc/group
echo 'sag:x:1000:1000::/home/sag:/bin/bash' >>/etc/passwd
echo 'sag:x:1000:' >>/etc/group
install -d -o 1000 -g 1000 /workspace /home/sag /opt/sag/toolchains /opt/sag/dependencies
rm -r /var/tmp
ln -s /tmp /var/tmp

# A volume that is to be the top of overlays gets its folders from here.
install -d -m 700 /opt/sag/layers
install -d -o 1000 -g 1000 /opt/sag/layers/top/{root,home,tmp,dependencies}/{files,work}
install -d -o 0 -g 0 -m 1777 /opt/sag/layers/top/tmp/files

# Nothing of this host's settings stays in the image, nor the digest that says they are in place.
# The session's own file must stay: without it this command could not report its end.
rm -rf /opt/sag/etc /opt/sag/installing /opt/sag/run/????????????????* /var/lib/apt/lists/*
update-ca-certificates --fresh
