package main

import (
	"context"
	"errors"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"bench/controller-runtime/api"
)

var options = ctrl.Options{
	Cache: cache.Options{DefaultTransform: cache.TransformStripManagedFields()},
	// The predicates drop the echoes of our own writes, so nothing would correct a decision made on a stale read.
	Client: client.Options{Cache: &client.CacheOptions{EnableReadYourWritesConsistency: new(true)}},
	// As many as prereq writes at once.
	Controller: config.Controller{MaxConcurrentReconciles: 16},
}

type reconciler struct {
	client.Client
	server client.Reader
	// For each Secret's key, the last resourceVersion that was seen to hold a token.
	withToken sync.Map
}

func setup(ctx context.Context, manager ctrl.Manager) (*ctrl.Builder, reconcile.Reconciler, error) {
	r := &reconciler{Client: manager.GetClient(), server: manager.GetAPIReader()}
	err := errors.Join(
		manager.GetFieldIndexer().IndexField(ctx, &api.Widget{}, "spec.secret", func(widget client.Object) []string {
			return []string{widget.(*api.Widget).Spec.Secret}
		}),
		manager.GetFieldIndexer().IndexField(ctx, &api.Widget{}, "spec.pool", func(widget client.Object) []string {
			return []string{widget.(*api.Widget).Spec.Pool}
		}),
	)
	notCreated := predicate.Funcs{CreateFunc: func(event.CreateEvent) bool { return false }}
	readinessChanged := predicate.Funcs{UpdateFunc: func(change event.UpdateEvent) bool {
		return isReady(change.ObjectOld.(*api.Pool)) != isReady(change.ObjectNew.(*api.Pool))
	}}
	return ctrl.NewControllerManagedBy(manager).
		For(&api.Widget{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Owns(&corev1.ConfigMap{}, builder.WithPredicates(notCreated)).
		WatchesMetadata(&corev1.Secret{}, r.widgetsNaming("spec.secret")).
		Watches(&api.Pool{}, r.widgetsNaming("spec.pool"), builder.WithPredicates(readinessChanged)), r, err
}

func (r *reconciler) widgetsNaming(field string) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, named client.Object) (requests []ctrl.Request) {
		var widgets api.WidgetList
		if err := r.List(ctx, &widgets, client.InNamespace(named.GetNamespace()), client.MatchingFields{field: named.GetName()}, client.UnsafeDisableDeepCopy, client.DisableReadYourWritesConsistency); err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "cannot list Widgets")
		}
		for i := range widgets.Items {
			requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&widgets.Items[i])})
		}
		return requests
	})
}

func isReady(pool *api.Pool) bool {
	return meta.IsStatusConditionTrue(pool.Status.Conditions, "Ready")
}

// The cache has no data of Secrets, so the server is asked, once for each version that holds a token.
func (r *reconciler) hasToken(ctx context.Context, key client.ObjectKey) (bool, error) {
	cached := metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}}
	if err := r.Get(ctx, key, &cached); err != nil {
		r.withToken.Delete(key)
		return false, client.IgnoreNotFound(err)
	}
	if version, _ := r.withToken.Load(key); version == cached.ResourceVersion {
		return true, nil
	}
	var secret corev1.Secret
	if err := r.server.Get(ctx, key, &secret); err != nil || len(secret.Data["token"]) == 0 {
		return false, client.IgnoreNotFound(err)
	}
	r.withToken.Store(key, secret.ResourceVersion)
	return true, nil
}

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var widget api.Widget
	if err := r.Get(ctx, request.NamespacedName, &widget); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	hasToken, err := r.hasToken(ctx, client.ObjectKey{Namespace: widget.Namespace, Name: widget.Spec.Secret})
	if err != nil {
		return ctrl.Result{}, err
	}
	var pool api.Pool
	if err := r.Get(ctx, client.ObjectKey{Namespace: widget.Namespace, Name: widget.Spec.Pool}, &pool); client.IgnoreNotFound(err) != nil {
		return ctrl.Result{}, err
	}

	ready := metav1.Condition{Type: "Ready", Status: metav1.ConditionFalse, ObservedGeneration: widget.Generation}
	switch {
	case !hasToken:
		ready.Reason, ready.Message = "NoToken", "Secret "+widget.Spec.Secret+" has no token"
	case !isReady(&pool):
		ready.Reason, ready.Message = "PoolNotReady", "Pool "+widget.Spec.Pool+" is not ready"
	default:
		output := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: widget.Namespace, Name: widget.Name}}
		if _, err := ctrl.CreateOrUpdate(ctx, r, output, func() error {
			output.Data = map[string]string{"secret": widget.Spec.Secret, "pool": widget.Spec.Pool}
			return ctrl.SetControllerReference(&widget, output, r.Scheme())
		}); err != nil {
			return ctrl.Result{}, err
		}
		ready.Status, ready.Reason = metav1.ConditionTrue, "Ready"
	}
	if !meta.SetStatusCondition(&widget.Status.Conditions, ready) {
		return ctrl.Result{}, nil
	}
	return ctrl.Result{}, r.Status().Update(ctx, &widget)
}
