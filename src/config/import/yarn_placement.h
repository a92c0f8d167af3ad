// Reads <queuePlacementPolicy>.
#pragma once

#include "config/import/xml_document.h"
#include "config/import/yarn.h"

namespace fairshare {

std::vector<YarnRule> ReadYarnPlacement(XmlDocument& document, pugi::xml_node policy);

}  // namespace fairshare
