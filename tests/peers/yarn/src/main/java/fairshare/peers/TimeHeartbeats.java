package fairshare.peers;

import com.google.gson.Gson;
import java.io.IOException;
import java.time.Duration;
import java.util.Arrays;
import java.util.Map;
import org.apache.hadoop.yarn.util.YarnVersionInfo;
import org.apache.log4j.Level;
import org.apache.log4j.LogManager;

/**
 * Prints as JSON what a heartbeat costs the real scheduler. The arguments are the parents, the
 * leaves of each, the apps, the seconds of warming up, and the heartbeats to time.
 */
public final class TimeHeartbeats {
  private TimeHeartbeats() {}

  private static void warmUp(BusyCluster cluster, Duration time) {
    for (long end = System.nanoTime() + time.toNanos(); System.nanoTime() < end;) {
      cluster.beat();
    }
  }

  private static Map<String, Object> measure(BusyCluster cluster, int heartbeats) {
    long[] nanos = new long[heartbeats];
    long updateNanos = 0;
    long grants = 0;
    for (int i = 0; i < heartbeats; ++i) {
      BusyCluster.Beat beat = cluster.beat();
      nanos[i] = beat.nanos();
      updateNanos += beat.updateNanos();
      grants += beat.grants();
    }
    Arrays.sort(nanos);
    return Map.of("hadoop", YarnVersionInfo.getVersion(), "java", Runtime.version().feature(),
        "grants", grants, "mean_us", Arrays.stream(nanos).sum() / 1e3 / heartbeats, "update_us",
        updateNanos / 1e3 / heartbeats, "p50_us", nanos[heartbeats / 2] / 1e3, "p99_us",
        nanos[(int) (heartbeats * 0.99)] / 1e3, "max_us", nanos[heartbeats - 1] / 1e3);
  }

  public static void main(String[] arguments) throws IOException {
    // Older versions log past slf4j, which is silent here.
    LogManager.getRootLogger().setLevel(Level.OFF);
    int[] numbers = Arrays.stream(arguments).mapToInt(Integer::parseInt).toArray();
    try (BusyCluster cluster = new BusyCluster(numbers[0], numbers[1], numbers[2])) {
      warmUp(cluster, Duration.ofSeconds(numbers[3]));
      System.out.println(new Gson().toJson(measure(cluster, numbers[4])));
    }
  }
}
