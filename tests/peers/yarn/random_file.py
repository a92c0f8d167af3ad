"""Seeded fair-scheduler.xml files, in every spelling that YARN takes."""

from random import Random

GROUPS = {"ana": ["ml", "ops"], "ben": ["ops"], "cy": ["web", "ml", "ops"], "d.e": ["ext"]}
NAMES = ["ana", "ben", "ml", "ops", "web", "etl", "default"]


def element(tag, value):
    return f"<{tag}>{value}</{tag}>"


def resources(dice, most_mb, percent=False):
    memory, cores = dice.randint(1, most_mb), dice.randint(1, 400)
    forms = [
        f"{memory} mb, {cores} vcores",
        f"{cores}VCORES {memory}.5MB",
        f"vcores={cores}, memory-mb={memory}",
        f"memory-mb = {memory}",
    ]
    if percent:
        part = dice.randint(50, 1000) / 10
        forms += [f"{part}%", f"70% cpu, {part}% memory", f"memory-mb={part}%"]
    return dice.choice(forms)


def acl(dice):
    users = ",".join(dice.sample(sorted(GROUPS), dice.randint(0, 2)))
    groups = ",".join(dice.sample(["ml", "ops", "web"], dice.randint(0, 1)))
    return dice.choice([f"{users} {groups}"] * 8 + ["*", "ana,* ", "\n  ana\n"])


def some(dice, choices):
    """Each choice is a tag, its chance and its value."""
    return [element(tag, value) for tag, chance, value in choices if dice.random() < chance]


def queue(dice, name, depth, may_be_drf, default_policy):
    is_parent = depth == 0 or (depth < 3 and name != "default" and dice.random() < 0.4)
    policies = ["fair"] + ["drf"] * 2 * may_be_drf + ["FIFO"] * (not is_parent)
    policy = dice.choice(policies)
    parts = some(
        dice,
        [
            ("weight", 0.7, dice.choice(["0", "0.25", "1.5f", "2", "3.0", "10", "1e2", "7"])),
            ("minResources", 0.3, resources(dice, 200_000 // 4 ** max(depth - 1, 0))),
            ("maxResources", 0.3 if depth else 0.03, resources(dice, 900_000, percent=True)),
            (
                "maxContainerAllocation",
                0.2,
                f"{dice.randint(1, 64) * 1024} mb, {dice.randint(1, 32)} vcores",
            ),
            ("maxRunningApps", 0.3, dice.randint(0, 50)),
            ("maxAMShare", 0 if is_parent else 0.3, dice.choice(["-1", "0.2", ".75f", "3"])),
            ("minSharePreemptionTimeout", 0.2, dice.randint(0, 900)),
            ("fairSharePreemptionTimeout", 0.2, dice.randint(0, 900)),
            ("fairSharePreemptionThreshold", 0.2, dice.choice(["0.3", "0.9", "300"])),
            ("allowPreemptionFrom", 0.2, dice.choice(["true", "false", "yes"])),
            ("aclSubmitApps", 0.6 if depth else 0.9, acl(dice)),
            ("aclAdministerApps", 0.2 if depth else 0.9, acl(dice)),
            ("schedulingPolicy", 0 if policy == default_policy else 1, policy),
        ],
    )
    if is_parent:
        for child in dice.sample(NAMES, dice.randint(0 if depth else 2, 4)):
            parts.append(queue(dice, child, depth + 1, policy == "drf", default_policy))
    dice.shuffle(parts)
    tag = dice.choice(["queue", "pool"])
    kind = ' type="parent"' if is_parent else ""
    return f'<{tag} name="{name}"{kind}>\n' + "\n".join(parts) + f"\n</{tag}>"


def rule(name, create, inner=""):
    return f'<rule name="{name}" create="{str(create).lower()}">{inner}</rule>'


def placement(dice):
    def flip():
        return dice.random() < 0.5

    def inner():
        if flip():
            return rule(dice.choice(["primaryGroup", "secondaryGroupExistingQueue"]), flip())
        parent = dice.choice(NAMES[:-1])
        return f'<rule name="default" queue="{parent}" create="{flip()}"/>'

    passing = [
        rule("specified", flip()),
        rule("user", False),
        rule("primaryGroup", False),
        rule("secondaryGroupExistingQueue", flip()),
        rule("nestedUserQueue", flip(), inner()),
    ]
    last = [
        rule("reject", True),
        rule("default", True),
        rule("user", True),
        rule("primaryGroup", True),
        f'<rule name="default" queue="root.{dice.choice(NAMES)}"/>',
    ]
    return element(
        "queuePlacementPolicy",
        "\n".join([*dice.sample(passing, dice.randint(0, 4)), dice.choice(last)]),
    )


def random_file(seed):
    dice = Random(seed)
    default_policy = dice.choice(["fair", "fair", "drf"])
    parts = some(
        dice,
        [
            ("defaultQueueSchedulingPolicy", 1 if default_policy == "drf" else 0.3, default_policy),
            ("queueMaxAppsDefault", 0.3, dice.randint(1, 50)),
            ("queueMaxResourcesDefault", 0.05, resources(dice, 900_000, percent=True)),
            ("queueMaxAMShareDefault", 0.3, dice.choice(["-1.0", "0.8"])),
            ("defaultMinSharePreemptionTimeout", 0.3, dice.randint(0, 900)),
            ("defaultFairSharePreemptionTimeout", 0.3, dice.randint(0, 900)),
            ("fairSharePreemptionTimeout", 0.2, dice.randint(0, 900)),
            ("defaultFairSharePreemptionThreshold", 0.3, "0.8"),
        ],
    )
    parts.append(queue(dice, "root", 0, True, default_policy))
    if dice.random() < 0.8:
        parts.append(placement(dice))
    dice.shuffle(parts)
    return element("allocations", "\n" + "\n".join(parts) + "\n")
