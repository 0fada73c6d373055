#include "connect/connect.h"

#include "connect/common.h"

WeirStatus connect_register(WeirConnection *connection, WeirError *error) {
    static const WeirConnector *const all[] = {&kafka_connector, &mqtt_connector, &mqtts_connector, &http_connector,
                                               &https_connector};
    WeirStatus status = WEIR_OK;
    for (size_t i = 0; i < COUNT_OF(all) && status == WEIR_OK; i++) {
        status = weir_register_connector(connection, all[i], error);
    }
    return status;
}
