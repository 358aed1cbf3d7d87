#!/bin/sh
# Runs a command in a new network namespace that has only loopback, so that no agent can reach another machine.
# If the namespace cannot be made, the command does not run.
set -eu

# Only root may make a network namespace, so any other user becomes root of a new user namespace first.
if [ "$(id -u)" = 0 ]; then namespaces=-n; else namespaces=-nr; fi
# shellcheck disable=SC2016 # The inner shell expands these.
exec unshare "$namespaces" sh -c 'PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && exec "$@"' offline "$@"
