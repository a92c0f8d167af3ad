"""Hosts as network namespaces on one bridge. The caller must have a namespace of its own."""

import subprocess

BRIDGE = "lan"


def ip(command):
    subprocess.run(["ip", *command.split()], check=True)


class Host:
    def __init__(self, name, address):
        self.name = name
        self.address = address

    def wrap(self, command):
        return ["ip", "netns", "exec", self.name, *command]

    def unplug(self):
        """Its packets vanish, and neither side is told."""
        ip(f"link set to-{self.name} nomaster")

    def plug(self):
        ip(f"link set to-{self.name} master {BRIDGE}")

    def ignore(self, other):
        ip(f"-n {self.name} route add blackhole {other.address}")

    def heed(self, other):
        ip(f"-n {self.name} route del blackhole {other.address}")


class Loopback:
    """This machine, for a cluster whose network is not to fail."""

    address = "127.0.0.1"

    def wrap(self, command):
        return command


class Network:
    def __init__(self):
        links = subprocess.check_output(["ip", "-o", "link", "show", "up"], text=True)
        assert not links, "this would change the machine's own network; use scripts/chaos"
        ip("link set lo up")
        ip(f"link add name {BRIDGE} type bridge")
        ip(f"address add 10.77.0.1/24 dev {BRIDGE}")
        # A bridge otherwise takes the address of one of its ports, and loses it with that port.
        ip(f"link set {BRIDGE} address 02:00:00:00:00:01 up")
        self._hosts = 1

    def add(self, name):
        self._hosts += 1
        host = Host(name, f"10.77.0.{self._hosts}")
        ip(f"netns add {name}")
        ip(f"link add name to-{name} type veth peer name eth0 netns {name}")
        ip(f"link set to-{name} up")
        ip(f"-n {name} address add {host.address}/24 dev eth0")
        ip(f"-n {name} link set eth0 up")
        ip(f"-n {name} link set lo up")
        host.plug()
        return host
