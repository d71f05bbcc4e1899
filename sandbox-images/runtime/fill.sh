# Run in the base image, this puts a Python with its own loader and libraries, and a static bash,
# in /.bashpar. A sandbox with a writable root mounts the folder read-only, so the wrapper needs
# nothing of that sandbox's image.
set -e
out=/.bashpar
mkdir -p $out/bin $out/lib
cp -L /usr/bin/python3 $out/bin/python3
cp /bin/bash-static $out/bin/bash
cp -aL "$(python3 -c 'import os; print(os.path.dirname(os.__file__))')" $out/lib/
ldd $out/bin/python3 $out/lib/python3*/lib-dynload/*.so |
    awk '$2 == "=>" && $3 ~ /^\// { print $3 }' | sort -u | xargs -I{} cp -L {} $out/lib/
cp -L "$(ldd $out/bin/python3 | awk '$1 ~ /^\// { print $1 }')" $out/ld.so
