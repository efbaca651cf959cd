"""Reducers and classifiers of tables, as scikit-learn estimators."""

from medclf.core.catalog import Entry


def _entries(**named: tuple[str, str]) -> dict[str, Entry]:
    return {name: Entry(f"{__name__}.{target}", text) for name, (target, text) in named.items()}


MODELS = _entries(
    knn=("knn:Knn", "nearest neighbours"),
    svm=("svm:Svm", "support vector machine"),
    smo=("svm:Smo", "linear support vector machine"),
    gmm=("gmm:Gmm", "Gaussian mixture per class"),
    ann=("ann:Ann", "network with one hidden layer"),
    id3=("id3:Id3", "ID3 decision tree"),
    c45=("c45:C45", "C4.5 decision tree"),
    logistic=("logistic:Logistic", "logistic regression"),
    lasso=("lasso:Lasso", "logistic regression with an L1 penalty"),
    scorecard=("scorecard.model:Scorecard", "scorecard of whole points"),
    forest=("ensembles:Forest", "random forest"),
    boosting=("ensembles:Boosting", "gradient-boosted trees"),
    auto=("auto:Auto", "blend of models chosen on inner folds"),
    dfnn=("dfnn:Dfnn", "deep feed-forward network"),
)
REDUCERS = _entries(
    pca=("projections:Pca", "principal components"),
    svd=("projections:Svd", "singular value decomposition"),
    lda=("projections:Lda", "linear discriminants"),
    forward=("selection:Forward", "forward selection by BIC"),
    backward=("selection:Backward", "backward selection by BIC"),
    stepwise=("selection:Stepwise", "stepwise selection by BIC"),
    rfe=("elimination:Rfe", "recursive feature elimination"),
    lasso=("lasso:LassoSelector", "selection by the lasso"),
    mrmr=("screening:Mrmr", "selection by minimum redundancy and maximum relevance"),
    uncorrelated=("screening:Uncorrelated", "removal of correlated columns"),
    icc=("screening:Icc", "removal of columns that a second measurement does not reproduce"),
    combat=("combat:Combat", "ComBat without covariates, leaving any unseen site unchanged"),
)
PARTS = _entries(
    encoder=("encode:Encoder", "imputing, one-hot coding and scaling"),
    lasso_selector=("lasso:LassoSelector", "stored by this name, as the model has its own"),
    tuned=("tuning:Tuned", "search on inner folds"),
    ranges=("ranges:Ranges", "the usual range of each column"),
    pooling=("pooling:Pooling", "the step from samples to a recording or patient"),
    pipeline=("pipeline:Pipeline", "reducers, model, calibration and threshold"),
)
