#include <iostream>

#include "base/ranges.h"
#include "base/text.h"
#include "cli/cells.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/times.h"
#include "fairshare/v1/admin_service.pb.h"
#include "scheduler/placement/selectors.h"

namespace fairshare {

namespace {

struct BookingFlags : QueryFlags {
  Booking booking;
  google::protobuf::RepeatedPtrField<std::string> nodes;
  std::optional<absl::Time> from;
  std::optional<absl::Time> until;
  std::optional<absl::Duration> length;
};

std::string BookingsView(const Messages<v1::Booking>& bookings) {
  using enum Table::Column;
  Table table({{"NAME", kText},
               {"FOR", kText},
               {"FROM", kText},
               {"UNTIL", kText},
               {"NODES", kNumber},
               {"SELECTOR", kText},
               {"NOTE", kText}});
  for (const v1::Booking& booking : bookings) {
    table.Add({booking.name(), booking.queue().empty() ? "maintenance" : booking.queue(),
               TimeText(booking.from()), TimeText(booking.until()), absl::StrCat(booking.nodes()),
               booking.selector().empty() ? "all" : SelectorCell(booking.selector()),
               booking.overlapping() == 0
                   ? ""
                   : absl::StrCat(Counted(booking.overlapping(), "running allocation"),
                                  booking.stops_running() ? " may have to be stopped"
                                                          : " may run into it")});
  }
  return table.Render();
}

absl::Status BookNodes(const BookingFlags& flags) {
  if (flags.until.has_value() == flags.length.has_value())
    return WrongUsage("give --until or --for");
  Booking booking = flags.booking;
  RETURN_IF_ERROR(CheckName("the booking's name", booking.name));
  booking.from = flags.from.value_or(absl::Now());
  booking.until = flags.until ? *flags.until : booking.from + *flags.length;
  if (!flags.nodes.empty()) booking.selector[kNodeLabel] = {flags.nodes.begin(), flags.nodes.end()};
  v1::AddBookingRequest request;
  ToProto(booking, *request.mutable_booking());
  ASSIGN_OR_RETURN(Client client, flags.server.Connect());
  ASSIGN_OR_RETURN(const auto response, client.Call<v1::AddBookingResponse>(request));
  v1::ListBookingsResponse list;
  *list.add_bookings() = response.booking();
  if (response.booking().nodes() == 0) std::cerr << "fairshare: warning: no node matches so far\n";
  std::cerr << "fairshare: from now until it ends, other work with no time limit does not start on "
               "these nodes\n";
  flags.output.Print(list, [&] { return BookingsView(list.bookings()); });
  return absl::OkStatus();
}

absl::Status ListBookings(const BookingFlags& flags) {
  ASSIGN_OR_RETURN(Client client, flags.server.Connect());
  ASSIGN_OR_RETURN(const auto list,
                   client.Call<v1::ListBookingsResponse>(v1::ListBookingsRequest()));
  flags.output.Print(list, [&] {
    return list.bookings().empty() ? "No nodes are booked.\n" : BookingsView(list.bookings());
  });
  return absl::OkStatus();
}

absl::Status RemoveBooking(const BookingFlags& flags) {
  RETURN_IF_ERROR(CheckName("the booking's name", flags.booking.name));
  ASSIGN_OR_RETURN(Client client, flags.server.Connect());
  v1::RemoveBookingRequest request;
  request.set_name(flags.booking.name);
  return client.Call<v1::RemoveBookingResponse>(request).status();
}

}  // namespace

void AddBooking(CliCommand& root) {
  const auto flags = std::make_shared<BookingFlags>();
  const auto nodes = [flags](const std::string& text) {
    ASSIGN_OR_RETURN(const std::vector<std::string> names, ExpandNames(text));
    flags->nodes.Add(names.begin(), names.end());
    return absl::OkStatus();
  };
  CliCommand group = root.Add(
      "booking", "Reserve nodes for maintenance or for one queue, from one time to another");
  CliCommand add =
      group.Add("add", "Book nodes. Other work starts on them only if it will have ended by then",
                {"fairshare booking add upgrade --from 2027-01-09T08:00 --for 4h --stop-running",
                 "fairshare booking add course --queue teaching --nodes 'gpu[1-4]' --from 14:00 "
                 "--until 17:00"});
  add.Argument("NAME", flags->booking.name, "It replaces a booking of the same name")
      .Option("--from", "WHEN", Into(flags->from, ParseFutureTime),
              "As in 2h, 18:00 or 2026-12-31T18:00 (now)")
      .Option("--until", "WHEN", Into(flags->until, ParseFutureTime), "When it ends")
      .Option("--for", "TIME", Into(flags->length, ParseDuration), "Or how long it lasts")
      .Option("-q,--queue", "PATH", flags->booking.queue,
              "Whose work may run there meanwhile; by default nobody's")
      .Options("--nodes", "N,...", nodes, "These nodes; by default all")
      .Options("--selector", "K=V|V,...", IntoSelector(flags->booking.selector),
               "The nodes with these labels")
      .Flag("--stop-running", flags->booking.stops_running,
            "When it begins, stop other work that is still there and run it elsewhere");
  flags->AddTo(add);
  add.Run([flags] { return BookNodes(*flags); });
  CliCommand list =
      group.Add("list", "List the bookings that have not ended", {"fairshare booking list"});
  flags->AddTo(list);
  list.Run([flags] { return ListBookings(*flags); });
  CliCommand remove =
      group.Add("remove", "End a booking now", {"fairshare booking remove upgrade"});
  remove.Argument("NAME", flags->booking.name, "Its name");
  flags->server.AddTo(remove);
  remove.Run([flags] { return RemoveBooking(*flags); });
}

}  // namespace fairshare
