//! One [`Estimator`] for each family of methods. No other module matches on the method.

mod dpca;
pub mod estimator;
mod nmf;
mod pca;
mod vae;

use unbraid_api::config::MethodConfig;

use self::estimator::Estimator;

pub fn get_estimator(config: &MethodConfig) -> &dyn Estimator {
    match config {
        MethodConfig::Vae(config) => config,
        MethodConfig::Nmf(config) => config,
        MethodConfig::Pca(config) => config,
        MethodConfig::Dpca(config) => config,
    }
}
