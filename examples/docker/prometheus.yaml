global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [alerts.yaml]

scrape_configs:
  - job_name: sluice
    dns_sd_configs: # every replica
      - {names: [sluice], type: A, port: 9002, refresh_interval: 5s}
