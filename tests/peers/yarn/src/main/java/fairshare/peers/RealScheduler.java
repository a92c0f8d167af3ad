package fairshare.peers;

import java.io.IOException;
import java.nio.file.Path;
import java.util.Map;
import java.util.Optional;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;
import org.apache.hadoop.net.NodeBase;
import org.apache.hadoop.security.Groups;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ApplicationSubmissionContext;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.event.AsyncDispatcher;
import org.apache.hadoop.yarn.event.Dispatcher;
import org.apache.hadoop.yarn.event.Event;
import org.apache.hadoop.yarn.event.EventHandler;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.apache.hadoop.yarn.security.YarnAuthorizationProvider;
import org.apache.hadoop.yarn.server.resourcemanager.RMContextImpl;
import org.apache.hadoop.yarn.server.resourcemanager.placement.ApplicationPlacementContext;
import org.apache.hadoop.yarn.server.resourcemanager.placement.PlacementManager;
import org.apache.hadoop.yarn.server.resourcemanager.rmnode.RMNode;
import org.apache.hadoop.yarn.server.resourcemanager.rmnode.RMNodeImpl;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.QueueMetrics;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.AppAddedSchedulerEvent;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.NodeAddedSchedulerEvent;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler;
import org.apache.hadoop.yarn.util.Records;

/**
 * Hadoop's FairScheduler with no resource manager around it: no thread, socket or timer runs, and
 * only the caller's events drive it. Hadoop keeps global state, so open one at a time.
 */
final class RealScheduler implements AutoCloseable {
  /** Drops what the scheduler tells the rest of the resource manager. */
  private static final class DeafDispatcher extends AsyncDispatcher {
    @Override
    @SuppressWarnings("rawtypes")
    public EventHandler<Event> getEventHandler() {
      return event -> {};
    }
  }

  private final Dispatcher dispatcher = new DeafDispatcher();
  private final RMContextImpl context = new RMContextImpl() {
    @Override
    public Dispatcher getDispatcher() {
      return dispatcher;
    }
  };
  private final FairScheduler scheduler = new FairScheduler();
  private int nodes;
  private int apps;

  /** Throws if YARN refuses the file. {@code site} has settings of yarn-site.xml. */
  RealScheduler(Path allocations, Map<String, String> site) {
    DefaultMetricsSystem.setMiniClusterMode(true);
    QueueMetrics.clearQueueMetrics();
    YarnAuthorizationProvider.destroy();
    YarnConfiguration configuration = new YarnConfiguration();
    configuration.set(
        "yarn.scheduler.fair.allocation.file", allocations.toAbsolutePath().toString());
    site.forEach(configuration::set);
    Groups.getUserToGroupsMappingServiceWithLoadedConfiguration(configuration);
    UserGroupInformation.setConfiguration(configuration);
    context.setYarnConfiguration(configuration);
    context.setQueuePlacementManager(new PlacementManager());
    context.setScheduler(scheduler);
    scheduler.setRMContext(context);
    scheduler.init(configuration);
  }

  FairScheduler scheduler() {
    return scheduler;
  }

  RMNode addNode(long memoryMb, int cores) {
    String host = "node" + ++nodes;
    RMNode node = new RMNodeImpl(NodeId.newInstance(host, 0), context, host, 0, 0,
        new NodeBase(host, "/rack"), Resource.newInstance(memoryMb, cores), "");
    scheduler.handle(new NodeAddedSchedulerEvent(node));
    return node;
  }

  /** Returns the app's queue, or nothing if it is refused. */
  Optional<String> submit(String user, String queue) {
    ApplicationId id = ApplicationId.newInstance(0, ++apps);
    ApplicationSubmissionContext submission = Records.newRecord(ApplicationSubmissionContext.class);
    submission.setApplicationId(id);
    submission.setQueue(queue);
    try {
      // From 3.3 on, the resource manager places an app before the scheduler sees it.
      ApplicationPlacementContext placed =
          context.getQueuePlacementManager().placeApplication(submission, user);
      scheduler.handle(
          new AppAddedSchedulerEvent(id, placed == null ? queue : placed.getQueue(), user, placed));
    } catch (YarnException refusal) {
      return Optional.empty();
    }
    // As a timer would. Queues made for a refused app would be in the way of the next.
    scheduler.getQueueManager().removeEmptyDynamicQueues();
    return Optional.ofNullable(scheduler.getSchedulerApplications().get(id))
        .map(app -> app.getQueue().getQueueName());
  }

  @Override
  public void close() throws IOException {
    scheduler.close();
  }
}
