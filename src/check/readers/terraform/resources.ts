// The resource types that are checked, in a plan and in source alike.

import type { Resource } from "../../model.ts";
import { readCluster, readNodePool } from "./aks.ts";
import * as aws from "./aws.ts";
import { readAzapi, readAzapiUpdate } from "./azapi.ts";
import { canonicalType, type ResourceBlock } from "./block.ts";
import { readAutoscaler, readInterface, readScaleSet, readVirtualMachine } from "./compute.ts";
import * as network from "./network.ts";
import { readHelmRelease, readKubernetesService, readManifestResource } from "./services.ts";

const READERS = new Map<string, (block: ResourceBlock) => Resource[]>([
  ["azurerm_kubernetes_cluster", readCluster],
  ["azurerm_kubernetes_cluster_node_pool", readNodePool],
  ["azapi_resource", readAzapi],
  ["azapi_update_resource", readAzapiUpdate],
  ["azurerm_public_ip", network.readAddress],
  ["azurerm_public_ip_prefix", network.readAddress],
  ["azurerm_lb", network.readBalancer],
  ["azurerm_lb_backend_address_pool", network.readBackendPool],
  ["azurerm_lb_backend_address_pool_address", network.readMembership],
  ["azurerm_network_interface_backend_address_pool_association", network.readMembership],
  ["azurerm_lb_rule", network.readInboundRule],
  ["azurerm_lb_nat_rule", network.readInboundRule],
  ["azurerm_lb_outbound_rule", network.readOutboundRule],
  ["azurerm_lb_probe", network.readProbe],
  ["azurerm_nat_gateway", network.readNatGateway],
  ["azurerm_nat_gateway_public_ip_association", network.readNatGatewayIp],
  ["azurerm_nat_gateway_public_ip_prefix_association", network.readNatGatewayIp],
  ["azurerm_network_security_group", network.readSecurityGroup],
  ["azurerm_network_security_rule", network.readSecurityRule],
  ["azurerm_subnet", network.readSubnet],
  ["azurerm_subnet_nat_gateway_association", network.readSubnetEgress("nat-gateway")],
  ["azurerm_subnet_route_table_association", network.readSubnetEgress("route-table")],
  ["azurerm_virtual_machine_scale_set", readScaleSet],
  ["azurerm_network_interface", readInterface],
  ["azurerm_virtual_machine", readVirtualMachine],
  ["azurerm_linux_virtual_machine", readVirtualMachine],
  ["azurerm_windows_virtual_machine", readVirtualMachine],
  ["azurerm_monitor_autoscale_setting", readAutoscaler],
  // Nothing is judged of a VPC, but a plan's subnets refer to it.
  ["aws_vpc", () => []],
  ["aws_subnet", aws.readAwsSubnet],
  ["aws_lb", aws.readAwsBalancer],
  ["aws_elb", aws.readAwsBalancer],
  ["aws_lb_listener", aws.readAwsListener],
  ["aws_security_group", aws.readAwsSecurityGroup],
  ["aws_security_group_rule", aws.readAwsSecurityGroupRule],
  ["aws_vpc_security_group_ingress_rule", aws.readAwsSecurityGroupRule],
  ["kubernetes_service", readKubernetesService],
  ["kubernetes_service_v1", readKubernetesService],
  ["kubernetes_manifest", readManifestResource],
  ["kubectl_manifest", readManifestResource],
  ["helm_release", readHelmRelease],
]);

export function isChecked(type: string): boolean {
  return READERS.has(canonicalType(type));
}

export function readBlock(block: ResourceBlock): Resource[] {
  return READERS.get(canonicalType(block.type))?.(block) ?? [];
}
