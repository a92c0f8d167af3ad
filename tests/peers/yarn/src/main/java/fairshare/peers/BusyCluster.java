package fairshare.peers;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.NodeUpdateSchedulerEvent;

/** The twin of tests/bench/cluster.cc: full nodes that each release one container a second. */
final class BusyCluster implements AutoCloseable {
  /** {@code nanos} includes {@code updateNanos}, as the update holds the scheduler's lock. */
  record Beat(long nanos, long updateNanos, int grants) {}

  private static final int NODES = 2000;
  private static final int CORES = 16;
  private static final int MB_A_CORE = 4096;
  // YARN computes shares every 500 ms by default.
  private static final int BEATS_AN_UPDATE = NODES / 2;
  // More than a run grants, yet the sum of cores fits an int.
  private static final int BACKLOG = 500_000_000;
  private static final Map<String, String> SITE = Map.ofEntries(
      Map.entry("yarn.scheduler.fair.assignmultiple", "true"),
      // This ends the search at the one grant. Without it the full node is offered to every app.
      Map.entry("yarn.scheduler.fair.dynamic.max.assign", "true"),
      Map.entry("yarn.timeline-service.generic-application-history.save-non-am-container-meta-info",
          "false"),
      Map.entry("hadoop.user.group.static.mapping.overrides", "user=users"));

  private final RealScheduler yarn;
  private final List<BusyNode> nodes = new ArrayList<>();
  private int beats;

  BusyCluster(int parents, int leavesEach, int apps) throws IOException {
    Path file = Files.createTempFile("fair-scheduler", ".xml");
    try {
      yarn = new RealScheduler(Files.writeString(file, twoLevels(parents, leavesEach)), SITE);
    } finally {
      Files.delete(file);
    }
    for (int i = 0; i < NODES; ++i) {
      nodes.add(yarn.addNode(CORES * MB_A_CORE, CORES));
    }
    for (int i = 0; i < apps; ++i) {
      int leaf = i % (parents * leavesEach);
      yarn.run("user", "root.p" + leaf / leavesEach + ".q" + leaf % leavesEach,
          Resource.newInstance(MB_A_CORE, 1), BACKLOG / apps);
    }
    yarn.scheduler().update();
    fill();
  }

  private static String twoLevels(int parents, int leavesEach) {
    StringBuilder xml = new StringBuilder(
        "<allocations><defaultQueueSchedulingPolicy>drf</defaultQueueSchedulingPolicy>");
    String opening = "<queue name='%s%d'><weight>%d</weight>";
    for (int p = 0; p < parents; ++p) {
      xml.append(opening.formatted("p", p, 1 + p % 3));
      for (int q = 0; q < leavesEach; ++q) {
        xml.append(opening.formatted("q", q, 1 + q % 3)).append("</queue>");
      }
      xml.append("</queue>");
    }
    return xml.append("</allocations>").toString();
  }

  private void fill() {
    for (BusyNode node : nodes) {
      while (node.running() < CORES) {
        yarn.scheduler().handle(new NodeUpdateSchedulerEvent(node));
        if (yarn.launchGranted(node) == 0) {
          throw new IllegalStateException("YARN leaves room on " + node.getHostName());
        }
      }
    }
  }

  /** Times only the scheduler: not making the report, nor fetching and launching the grant. */
  Beat beat() {
    BusyNode node = nodes.get(beats % NODES);
    node.finishOne(beats / NODES);
    NodeUpdateSchedulerEvent heartbeat = new NodeUpdateSchedulerEvent(node);
    long start = System.nanoTime();
    long updateNanos = 0;
    if (++beats % BEATS_AN_UPDATE == 0) {
      yarn.scheduler().update();
      updateNanos = System.nanoTime() - start;
    }
    yarn.scheduler().handle(heartbeat);
    long nanos = System.nanoTime() - start;
    return new Beat(nanos, updateNanos, yarn.launchGranted(node));
  }

  @Override
  public void close() throws IOException {
    yarn.close();
  }
}
